"""Which of the loaded memories a reply was taken from."""

from collections.abc import Sequence

from ..memory import Memory
from ..store.traits import FEEDBACK
from ..text.utterances import is_inquiry
from ..text.words import stems
from ..window import Window

_COVERED = 0.5  # Of the reply's own words, the share that its sources must hold between them.
_MOST = 3
_MAX_CHARACTERS = 20_000


def cite(question: str, reply: str, windows: Sequence[Window]) -> list[Memory]:
    """The fewest memories that hold what the reply adds to the question. None if most of that is in none."""
    asked = stems(question)
    own = left = stems(reply) - asked
    told = (turn for window in windows for turn in window.recent if turn.source_role != "assistant")
    loaded = [*(memory for window in windows for memory in window.memories), *told]
    # As the window wrote them, because a reply may have copied a date from there.
    shown = {id: " ".join(line) for window in windows for id, line in window.lines.items()}
    held = {each.id: stems(shown.get(each.id, each.content[:_MAX_CHARACTERS])) for each in loaded if own}
    tells = {each.id: each.source == FEEDBACK or not is_inquiry(each.content) for each in loaded}
    sources: list[Memory] = []
    while held and len(sources) < _MOST:
        # Of two that hold the same, a statement, then the one nearer the question, and then the later.
        best = max(
            reversed(loaded),
            key=lambda each: (len(held[each.id] & left), tells[each.id], len(held[each.id] & asked)),
        )
        if not held[best.id] & left:
            break
        sources.append(best)
        left = left - held[best.id]
    return sources if len(own - left) >= _COVERED * len(own) else []
