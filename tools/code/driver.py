"""Ranking symbols for a question."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ...kernel import Hit, Memory, Request
from ...kernel.drivers import Searchable
from ...kernel.memory import DRIVEN
from ...kernel.text.words import split_identifiers, stems

CODE = f"{DRIVEN}code"  # The type of a symbol's memory.

# The first four are the pager's signals, where a symbol's session is its file.
WEIGHTS = {
    "keywords": 4.0,
    "keywords_of_session": 1.5,
    "length": -0.7,
    "meaning": 1.2,
    "name_asked": 3.2,
    "name_covers": 3.0,
    "name_quoted": 8.0,
}
_SHORTLIST = 60
_PERSONAL = re.compile(r"\b(?:i|me|my|our|we)\b", re.IGNORECASE)
# In backticks, called, or spelled as only code is: snake_case, CamelCase or dotted.
_IDENTIFIER = re.compile(r"(?<=`)[\w.]+|\b\w+(?=\()|\b(?=\w*(?:_|[a-z][A-Z]|[A-Z]{2}[a-z]|\.\w))[\w.]+")


def code(kernel: Searchable, request: Request) -> Iterator[Hit]:
    """Nothing, unless one of the best symbols shows that the question is about this code."""
    hits = sorted(_shortlist(kernel, request), key=lambda hit: -(hit.score or 0))
    if any(_is_about(request.question, hit) for hit in hits[:5]):
        yield from hits


def _shortlist(kernel: Searchable, request: Request) -> Iterator[Hit]:
    question = split_identifiers(request.question)
    if not (readings := kernel.pager.readings(replace(request, question=question), driven=True)):
        return
    found = readings[0]
    seqs, scores = found.seqs, found.values @ [WEIGHTS.get(name, 0) for name in found.names]
    columns = (-scores).argsort(kind="stable")[: max(_SHORTLIST, request.wanted)]
    memories = kernel.store.fetch(seqs[column] for column in columns)
    asked, quoted = stems(question), {word.strip(".") for word in _IDENTIFIER.findall(request.question)}
    for column in columns:
        symbol = memories.get(seq := seqs[column])
        if symbol and symbol.type == CODE and symbol.status != "superseded":
            values = dict(zip(found.names, found.values[column].tolist(), strict=True))
            values |= _of_the_name(symbol, asked, quoted)
            parts = {name: weight * values[name] for name, weight in WEIGHTS.items() if name in values}
            yield Hit(seq, symbol, "code", sum(parts.values()), parts)


def _of_the_name(symbol: Memory, asked: set[str], quoted: set[str]) -> dict[str, float]:
    name = symbol.subtype or ""
    return {
        "name_asked": len(asked & _stems(name)) / max(len(_stems(name)), 1),
        "name_covers": len(asked & _stems(symbol.subject or "")) / max(len(asked), 1),
        "name_quoted": 1.0 if name in quoted else 0.5 * (name.rpartition(".")[2] in quoted),
    }


def _is_about(question: str, hit: Hit) -> bool:
    """Some word of nearly any question is somewhere in a code base, so one in common is not enough."""
    asked, enough = _stems(question), 3 if _PERSONAL.search(question) else 2
    shared = asked & _stems(f"{hit.memory.subject} {hit.memory.content}")
    return bool(hit.signals["name_quoted"]) or len(shared) >= min(enough, len(asked)) > 0


def _stems(text: str) -> set[str]:
    return stems(split_identifiers(text))
