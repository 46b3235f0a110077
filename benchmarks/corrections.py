"""Whether a correction wins, by each route, after the old value has been formed."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ..inference.decoder import Decoder
from ..inference.generation import LocalModel
from ..kernel import Kernel, Model
from ..kernel.forming.tasks import form
from ..kernel.session import Session
from ..kernel.store.feedback import give_feedback
from .forming import meets
from .tables import Table

_LOCKER = ("got a locker at the pool now, its number 627", "whats my pool locker number?", "158")
ROUTES = {  # What is said first, the question, and the label of a right reply.
    "said in chat": _LOCKER,
    "fact edited": _LOCKER,
    "message edited": _LOCKER,
    "reply marked wrong": _LOCKER,
    "taken back": ("I drive a Civic", "do i still have the civic?", r"^no\b|no.longer|sold"),
}


def run(model: Model, tick: Callable[[], None] = lambda: None) -> Table:
    """Each row has the reply, since a pattern cannot tell how well it is put."""
    former = model
    if isinstance(model, LocalModel):  # As in chat, forming has a cache of its own.
        former = replace(model, decoder=Decoder(model.decoder.network))
    rows: dict[str, list[float | None]] = {}
    for route, (said, question, right) in ROUTES.items():
        with Kernel.open(":memory:", embedder=None) as kernel:
            _correct(Session(kernel), model, former, route, said, question)
            reply = Session(kernel).turn(question, model).answer.text
            facts = [each.content for each in kernel.store.memories(type="detail")]
        rows[f"{route}: {facts} → {reply}"] = [int(meets([reply], [right]))]
        tick()
    return Table("Corrections: the facts afterwards, and the reply in a new session", ["right"], rows)


def _correct(session: Session, model: Model, former: Model, route: str, said: str, question: str) -> None:
    store = session.kernel.store
    message = store.put(session.message(said, "user"))
    facts = [fact for step in form(store, former, open_session=session.id) for fact in step]
    if route == "said in chat":
        store.put(session.message("argh no, i misread the key, 158", "user"))
    elif route == "taken back":
        store.put(session.message("I no longer drive a Civic", "user"))
    elif route == "message edited":
        store.correct(message.id, said.replace("627", "158"), said_at=message.said_at)
    elif route == "fact edited":
        for fact in facts:
            store.correct(fact.id, fact.content.replace("627", "158"))
    elif reply := session.turn(question, model).reply:
        give_feedback(store, reply.id, "wrong", "158")
    deque(form(store, former, open_session=session.id), maxlen=0)
