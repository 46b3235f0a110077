"""How a reply's tokens are drawn, and where it stops. It needs no MLX, so it serves remote models too."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..kernel import PagefaultError
from ..kernel.protocol import MARKERS


@dataclass(frozen=True)
class Sampling:
    """The default is greedy. None of it bears on whether a local model faults, or on the fault's topic."""

    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    stop: tuple[str, ...] = ()  # A reply ends before the first of these.

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise PagefaultError(f"The temperature must be 0 or more, not {self.temperature}.")
        if not 0 <= self.top_p <= 1:
            raise PagefaultError(f"top_p must be from 0 to 1, not {self.top_p}.")
        if isinstance(self.stop, str) or "" in self.stop:
            raise PagefaultError(f"stop must be a list of strings that are not empty, not {self.stop!r}.")

    @property
    def is_greedy(self) -> bool:
        return self.temperature < 1e-5 or self.top_p == 0  # Dividing by less can overflow the logits.


def until_stop(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """A stream up to its first stop string. A fault's line is never cut, or half a marker would be shown."""
    if not stops:
        yield from pieces
        return
    endings = [*MARKERS, *stops]
    pattern = re.compile("|".join(map(re.escape, endings)))
    held, stream = "", iter(pieces)
    for piece in stream:
        held += piece
        undecided = _first_partial(held, endings)
        if (match := pattern.search(held)) and match.start() < undecided:
            break
        yield held[:undecided]
        held = held[undecided:]
    if (match := pattern.search(held)) and match[0] not in MARKERS:
        yield held[: match.start()]
    else:
        yield held
        yield from stream


def _first_partial(text: str, endings: Sequence[str]) -> int:
    """Where an ending may have begun that is not complete yet."""
    starts = range(max(0, len(text) - max(map(len, endings))), len(text))
    partial = (n for n in starts if any(e.startswith(text[n:]) and e != text[n:] for e in endings))
    return next(partial, len(text))
