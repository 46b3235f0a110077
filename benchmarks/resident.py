"""What a resident window saves over a chat, against paging a new window for each turn."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from statistics import fmean

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..data_prep.people import read_people
from ..evaluation.scoring import is_right
from ..inference.generation import LocalModel
from ..kernel import PagefaultError
from ..kernel.paging.models import Embedder
from ..kernel.session import Session
from .tables import Table
from .turn import Clock

_COLUMNS = ["seconds to the first token", "tokens read by then", "right", "replies repeated"]
_NEWS = [
    "knackered today",
    "just got back from a walk",
    "its chucking it down here",
    "made a decent curry tonight",
    "cant sleep again",
]


def run(
    model: LocalModel,
    embedder: Embedder | str | None,
    people: int,
    turns: int,
    clock: Clock,
    tick: Callable[[], None],
) -> list[Table]:
    if not model.limits.chat_tokens:
        raise PagefaultError("This adapter's window does not stay resident. Try one with prompt version 3.")
    chats = sorted(read_people("validation"), key=lambda chat: -len(chat.questions))[:people]
    scripts = [list(islice(_script(chat), turns)) for chat in chats]
    rows: dict[str, list[float | None]] = {}
    list(replace(model, max_tokens=1).reply([{"role": "user", "content": "Hello"}]).pieces)  # It compiles.
    for name, budget in (("resident", model.limits.chat_tokens), ("a new window each turn", 0)):
        talking, timed = replace(model, limits=replace(model.limits, chat_tokens=budget)), []
        for chat, script in zip(chats, scripts, strict=True):
            model.decoder.clear()
            with open_conversation(chat, embedder=embedder) as kernel:
                session, replies = Session(kernel), set[str | None]()
                for text, question in script:
                    *costs, reply = _turn(session, talking, text, clock)
                    is_repeat = reply is not None and reply in replies
                    timed.append((*costs, question is not None and is_right(reply, question), is_repeat))
                    replies.add(reply)
                    tick()
        seconds, tokens, right, repeats = zip(*timed, strict=True)
        rows[name] = [round(fmean(seconds), 2), round(fmean(tokens)), sum(right), sum(repeats)]
    asked = [question is not None for script in scripts for _, question in script]
    return [Table(f"{len(asked)} turns, of which {sum(asked)} are questions", _COLUMNS, rows)]


def _script(chat: Conversation) -> Iterator[tuple[str, Question | None]]:
    """With news after every third question, as in a real chat."""
    news = cycle(_NEWS)
    for number, asked in enumerate(chat.questions, 1):
        yield from ((question.text, question) for question in asked.chat)
        if number % 3 == 0:
            yield next(news), None


def _turn(session: Session, model: LocalModel, text: str, clock: Clock) -> tuple[float, int, str | None]:
    """The first token may be a fault's."""
    start, computed, events = clock(), model.decoder.computed, []

    def note(event: object) -> None:
        events.append((clock() - start, model.decoder.computed - computed))

    answer = session.turn(text, model, on_event=note).answer
    note(answer)
    return *events[0], None if answer.refused else answer.text
