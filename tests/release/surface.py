"""What a program can depend on: names and signatures, commands and flags, routes and their fields."""

import ast
import importlib
import inspect
import logging
import textwrap
from inspect import Parameter
from pathlib import Path
from typing import TypeVar

from typer.main import get_command

import pagefault

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def modules():
    root = Path(pagefault.__file__).parent
    packages = [file.parent for file in root.rglob("__init__.py") if _is_package(file.parent, root)]
    files = [file.relative_to(root).with_suffix("") for folder in packages for file in folder.glob("*.py")]
    names = (".".join(["pagefault", *file.parts]).removesuffix(".__init__") for file in files)
    return sorted(name for name in names if "._" not in name)


def names(module_name):
    """Each public name and class member, with its parameters if it can be called."""
    module = importlib.import_module(module_name)
    found = {}
    for name in sorted({*_defined(module), *getattr(module, "__all__", ())}):
        value = getattr(module, name, logging.root)  # One that only type checkers see is left out too.
        if name.startswith("_") or isinstance(value, logging.Logger | TypeVar):
            continue
        found[name] = _parameters(value)
        if inspect.isclass(value):
            found |= {f"{name}.{each}": _parameters(getattr(value, each, None)) for each in _members(value)}
    return found


def broken_names(module, released):
    """What a program that uses the `released` names would trip over in `module`."""
    for path, parameters in released.items():
        name, _, member = path.partition(".")
        value = getattr(module, name, None)
        if not hasattr(module, name):
            yield from [] if member else [f"{name} is gone"]
        elif member and not _has_member(value, member):
            yield f"{path} is gone"
        elif parameters is not None:
            value = getattr(value, member, None) if member else value
            if not (callable(value) and accepts(inspect.signature(value), parameters)):
                yield f"{path} no longer takes ({parameters})"


def accepts(signature, parameters):
    """Whether every call that fitted the released `parameters` fits `signature`, with the same meaning."""
    old = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
    new = signature.parameters.values()
    if not {p.kind for p in old if p.kind in _STARRED} <= {p.kind for p in new}:
        return False
    places = ([p.name for p in each if p.kind in _POSITIONAL] for each in (old, new))
    if any(before != after for before, after in zip(*places, strict=False)):
        return False
    named = [p for p in old if p.kind not in _STARRED]
    try:
        for given in (named, [p for p in named if p.default is p.empty]):
            for by_place in (_POSITIONAL, _POSITIONAL[:1]):
                signature.bind(
                    *(p for p in given if p.kind in by_place),
                    **{p.name: p for p in given if p.kind not in by_place},
                )
    except TypeError:
        return False
    return True


def commands():
    """Each command's arguments by their place, and its flags, with whether each is required."""
    from pagefault.cli.app import app

    return dict(_commands("pagefault", get_command(app)))


def routes():
    """Each route's parameters and body fields, with whether each is required."""
    from pagefault.server.app import create_app
    from pagefault.server.guard import Access

    schema = create_app(None, Access()).openapi()
    return {
        f"{method.upper()} {path}": _inputs(operation, schema["components"]["schemas"])
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
    }


def broken_inputs(released, current):
    """For commands or routes: what is gone, and what a caller must now give that it did not have to."""
    for name, inputs in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        yield from (f"{name} lost {each}" for each in inputs if each not in current[name])
        required = (each for each, needed in current[name].items() if needed)
        yield from (f"{name} now requires {each}" for each in required if not inputs.get(each))


def _is_package(folder, root):
    return folder == root or ((folder / "__init__.py").exists() and _is_package(folder.parent, root))


def _defined(module):
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield from (each.id for each in _assigned(node) if isinstance(each, ast.Name))


def _assigned(tree):
    return (node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Store))


def _has_member(cls, name):
    return hasattr(cls, name) or name in getattr(cls, "__dataclass_fields__", ()) or name in _members(cls)


def _members(cls):
    """Methods, fields and what is set on `self`, as our own source writes them."""
    found = set()
    for base in getattr(cls, "__mro__", ()):
        if not base.__module__.startswith("pagefault."):
            continue
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                on_self = (each for each in _assigned(node) if isinstance(each, ast.Attribute))
                found |= {node.name, *(each.attr for each in on_self if ast.unparse(each.value) == "self")}
            else:
                found |= {each.id for each in _assigned(node) if isinstance(each, ast.Name)}
    return sorted(name for name in found if not name.startswith("_"))


def _parameters(value):
    """As Python writes them, without types, and with `...` for each default."""
    ours = (getattr(value, "__module__", None) or "").startswith("pagefault.")
    if not ours or not (inspect.isclass(value) or inspect.isroutine(value)) or not callable(value):
        return None
    if getattr(value, "_is_protocol", False) or (inspect.isclass(value) and issubclass(value, str)):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An exception or a TypedDict, which takes what its built-in base takes.
        return None
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...) for p in parameters
    ]
    return str(inspect.Signature(bare))[1:-1].replace("=Ellipsis", "=...")


def _commands(name, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = {f: p.required for p in command.params if p not in arguments for f in p.opts + p.secondary_opts}
    yield name, {f"argument {place}": p.required for place, p in enumerate(arguments, 1)} | flags
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", child)


def _inputs(operation, schemas):
    inputs = {f"{p['in']} {p['name']}": p["required"] for p in operation.get("parameters", ())}
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    body = schemas.get(body.get("$ref", "").rpartition("/")[2], body)
    return inputs | {f"body {name}": name in body.get("required", ()) for name in body.get("properties", ())}
