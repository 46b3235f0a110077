"""Whether a question about a code base loads the right function.

No one labels anything. Every docstring is taken out of the index, and its first paragraph becomes the
question for its function. Other questions name a function. Personal ones should load no code at all.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from ..data_prep.people import read_people
from ..kernel import Kernel, Limits, Memory, PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens, render
from ..tools.code.index import memories
from ..tools.code.walk import source_files
from ..tools.drivers import DRIVERS
from .tables import Table, percent

Question = tuple[str, str]  # Its text, and the subject of the symbol that answers it.

_QUESTIONS = 300  # Of each sort, at most.
_FEWEST_WORDS = 5


def read_code(folder: Path) -> tuple[list[Memory], list[Question]]:
    """The folder's Python symbols without their docstrings, and the questions that those make."""
    symbols: list[Memory] = []
    questions: list[Question] = []
    for path, text in source_files(folder, Counter()):
        if path.endswith(".py") and (tree := _parsed(text)):
            lines = text.split("\n")
            for name, summary, first, last in _docstrings(tree, ""):
                lines[first - 1 : last] = [" " * _indent(lines[first - 1]) + "...", *[""] * (last - first)]
                questions.append((summary, f"{folder.name}/{path} {name}"))
            symbols += memories(folder, path, "\n".join(lines))
    subjects, asked = {symbol.subject for symbol in symbols}, Counter(text for text, _ in questions)
    fair = [
        q for q in questions if q[1] in subjects and asked[q[0]] == 1 and len(q[0].split()) >= _FEWEST_WORDS
    ]
    if not fair:
        raise PagefaultError(f"{folder} has no Python docstrings to make questions from.")
    return symbols, _draw(fair)


def run(folder: Path, embedder: Embedder | None, count_tokens: CountTokens) -> list[Table]:
    symbols, described = read_code(folder.resolve())
    counts = Counter(name for name, _ in {(symbol.subtype, symbol.subject) for symbol in symbols})
    unique = {s.subtype: s.subject or "" for s in symbols if s.subtype and counts[s.subtype] == 1}
    named = _draw([(f"What does `{name}` do?", subject) for name, subject in unique.items()])
    personal = [q.text for chat in read_people("validation") for q in chat.questions if not q.follows]

    rows: dict[str, list[float | None]] = {}
    for title, encoder in {"keywords": None, **({"with the embedder": embedder} if embedder else {})}.items():
        with Kernel.open(":memory:", embedder=encoder, count_tokens=count_tokens, drivers=DRIVERS) as kernel:
            kernel.add(symbols)
            if encoder is None:
                rows["plain BM25"] = _measure(kernel, _bm25(kernel), described, named, personal)
            rows[f"code driver, {title}"] = _measure(kernel, kernel.rank, described, named, personal)
    size = f"{len(symbols):,} symbols, {count_tokens(render(symbols)):,} tokens"
    columns = [
        "described: first",
        "described: loaded",
        "named: first",
        "named: loaded",
        "personal: any code",
    ]
    asked = f"{len(described)} described, {len(named)} named and {len(personal)} personal questions"
    return [Table(f"{folder.name} ({size}): % of {asked}, in {Limits.tokens:,} tokens", columns, rows)]


Rank = Callable[[str, int], list[Memory]]


def _bm25(kernel: Kernel) -> Rank:
    return lambda text, limit: list(kernel.store.fetch(kernel.store.index.search(text, limit)).values())


def _measure(
    kernel: Kernel, rank: Rank, described: list[Question], named: list[Question], personal: list[str]
) -> list[float | None]:
    row = []
    for questions in (described, named):
        ranked = [(rank(text, Limits.memories), subject) for text, subject in questions]
        row.append(percent([subject in [m.subject for m in found[:1]] for found, subject in ranked]))
        row.append(
            percent(
                [subject in [m.subject for m in kernel.pack(found).memories] for found, subject in ranked]
            )
        )
    return [*row, percent([bool(rank(text, 1)) for text in personal])]


def _docstrings(parent: ast.AST, prefix: str) -> Iterator[tuple[str, str, int, int]]:
    """Each one's owner, its first paragraph, and its first and last line."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            text, first = ast.get_docstring(node), node.body[0]
            if text and first.lineno > node.lineno:
                summary = " ".join(text.split("\n\n")[0].split())
                yield prefix + node.name, summary, first.lineno, first.end_lineno or first.lineno
            yield from _docstrings(node, f"{prefix}{node.name}.")


def _parsed(text: str) -> ast.AST | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _draw(questions: list[Question]) -> list[Question]:
    return Random(0).sample(questions, min(len(questions), _QUESTIONS))
