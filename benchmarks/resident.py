"""What a resident window saves over a chat, against paging a new window for each turn."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from ..data_prep.conversation import open_conversation
from ..data_prep.people import read_people
from ..evaluation.scoring import is_right
from ..inference.generation import LocalModel
from ..kernel import PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.session import Session
from .tables import Table
from .turn import Clock

_COLUMNS = ["seconds to the first token", "tokens read by then", "right"]


def run(
    model: LocalModel, embedder: Embedder | str | None, turns: int, clock: Clock, tick: Callable[[], None]
) -> list[Table]:
    if not model.limits.chat_tokens:
        raise PagefaultError("This adapter's window does not stay resident. Try one with prompt version 3.")
    chat = max(read_people("validation"), key=lambda chat: len(chat.questions))
    questions = [question for asked in chat.questions for question in asked.chat][:turns]
    rows: dict[str, list[float | None]] = {}
    list(replace(model, max_tokens=1).reply([{"role": "user", "content": "Hello"}]).pieces)  # It compiles.
    for name, budget in (("resident", model.limits.chat_tokens), ("a new window each turn", 0)):
        talking = replace(model, limits=replace(model.limits, chat_tokens=budget))
        model.decoder.clear()
        with open_conversation(chat, embedder=embedder) as kernel:
            session, timed = Session(kernel), []
            for question in questions:
                *costs, text = _turn(session, talking, question.text, clock)
                timed.append((*costs, is_right(text, question)))
                tick()
        seconds, tokens, right = zip(*timed, strict=True)
        rows[name] = [round(fmean(seconds), 2), round(fmean(tokens)), sum(right)]
    return [Table(f"A chat of {len(questions)} turns: the mean of a turn", _COLUMNS, rows)]


def _turn(session: Session, model: LocalModel, text: str, clock: Clock) -> tuple[float, int, str | None]:
    """The first token may be a fault's."""
    start, computed, events = clock(), model.decoder.computed, []

    def note(event: object) -> None:
        events.append((clock() - start, model.decoder.computed - computed))

    answer = session.turn(text, model, on_event=note).answer
    note(answer)
    return *events[0], None if answer.refused else answer.text
