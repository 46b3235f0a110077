"""Cutting a file into symbols. Python is parsed, and other files are cut where a line declares one."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ...kernel.text.markdown import headings

MAX_CHARACTERS = 1200  # Of one part, so that several fit in a window.

_MODIFIERS = r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async) )*"
_KEYWORDS = "class|def|enum|extension|fn|fun|func|function|impl|interface|module|protocol|struct|trait|type"
_DECLARATION = re.compile(
    rf"\s{{0,8}}{_MODIFIERS}(?:{_KEYWORDS}) (?:\([^()]*\) )?(\w+)"  # The brackets are a Go receiver.
    rf"|{_MODIFIERS}(?:const|let) (\w+) = (?:async )?(?:function|\([^()]*\) =>)"
    r"|(?:\s{0,4}(?:public|private|protected) )?(?:[\w:<>\[\]*&]+ )+\*?([\w:]+)\([^;]*$"  # As in C or Java.
)
_PREAMBLE = ("//", "/*", "*", "#", "@")  # Comments and annotations belong to the symbol below them.


@dataclass(frozen=True)
class Symbol:
    name: str  # Such as `Cache.trim`. Empty for what lies outside any symbol.
    text: str


def symbols(path: str, text: str) -> Iterator[Symbol]:
    """Every line that is not blank is in exactly one. A long symbol comes in several parts."""
    lines = text.split("\n")
    owners = _parsed(text, lines) if path.endswith((".py", ".pyi")) else None
    owners = owners or (_by_headings(lines) if path.endswith(".md") else _by_declarations(lines))
    for name, run in groupby(zip(owners, lines, strict=True), key=lambda pair: pair[0]):
        body = textwrap.dedent("\n".join(line.rstrip() for _, line in run if line.strip()))
        yield from (Symbol(name, part) for part in _parts(body))


def _parsed(text: str, lines: list[str]) -> list[str] | None:
    """The name that each line belongs to, or None if the text is not valid Python."""
    owners = [""] * len(lines)

    def claim(parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                claim(node, prefix)  # Such as a function under an `if`.
                continue
            start = _with_preamble(
                lines, min(each.lineno for each in (node, *node.decorator_list)) - 1, ("#",)
            )
            end = node.end_lineno or node.lineno
            owners[start:end] = [prefix + node.name] * (end - start)
            if isinstance(node, ast.ClassDef):
                claim(node, f"{prefix}{node.name}.")

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about the user's code, not ours.
            claim(ast.parse(text), "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return owners


def _by_declarations(lines: list[str]) -> list[str]:
    owners: list[str] = []
    name = ""
    for number, line in enumerate(lines):
        if match := _DECLARATION.match(line[:200]):
            name, start = next(filter(None, match.groups())), _with_preamble(lines, number, _PREAMBLE)
            owners[start:] = [name] * (number - start)
        owners.append(name)
    return owners


def _by_headings(lines: list[str]) -> list[str]:
    names, owners, name = headings(lines), [], ""
    for number in range(len(lines)):
        name = names.get(number, name)[:80]
        owners.append(name)
    return owners


def _with_preamble(lines: list[str], start: int, marks: tuple[str, ...]) -> int:
    while start and lines[start - 1].lstrip().startswith(marks):
        start -= 1
    return start


def _parts(body: str) -> Iterator[str]:
    """Cut between lines where it can, and never leave a part that is blank."""
    start = 0
    while start < len(body):
        end = start + MAX_CHARACTERS
        if end < len(body) and (cut := body.rfind("\n", start + 1, end + 1)) > 0:
            end = cut
        if (part := body[start:end].strip("\n")).strip():
            yield part
        start = end
