"""Names from earlier releases that have since moved. New code never imports from here.

`moves.py` lists them, and the import hook below supplies each when it is first asked for.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from .moves import MODULES, NAMES, WIDENED

_PREFIX = "pagefault."


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        if (short := _short(name)) in MODULES:
            return ModuleSpec(name, _MovedLoader(name, __file__))
        if (
            (short in NAMES or short in WIDENED)
            and (spec := PathFinder.find_spec(name, path))
            and spec.origin
        ):
            spec.loader = _LivingLoader(name, spec.origin)
            return spec
        return None


class _LivingLoader(SourceFileLoader):
    """Loads a module as usual, and then adds what the release had in it."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        names, short = vars(module), _short(self.name)
        names["__getattr__"] = partial(_look_up, module)
        if "__all__" in names:
            names["__all__"] = [*names["__all__"], *NAMES.get(short, ())]
        for name, widen in WIDENED.get(short, {}).items():
            names[name] = widen(names[name])


class _MovedLoader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Moved(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        moved = NAMES.get(_short(self.name), {})
        kept = vars(_successor(module)).items()
        vars(module).update({name: each for name, each in kept if name not in moved and name[:2] != "__"})
        vars(module)["__getattr__"] = partial(_look_up, module)


class _Moved(ModuleType):
    """A module that is gone. Setting a constant on it also sets its successor's, which is what is read."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) and not name.startswith("__"):
            setattr(_successor(self), name, value)
        super().__setattr__(name, value)


def _look_up(module: ModuleType, name: str) -> Any:
    moved = NAMES.get(_short(module.__name__), {})
    if name in moved:
        home, _, attribute = moved[name].rpartition(".")
        return getattr(import_module(_PREFIX + home), attribute)
    if name == "__all__":  # For `import *`.
        return [each for each in vars(module) | moved if not each.startswith("_")]
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def _successor(module: ModuleType) -> ModuleType:
    return import_module(_PREFIX + MODULES[_short(module.__name__)])


def _short(name: str) -> str:
    return name.removeprefix(_PREFIX)
