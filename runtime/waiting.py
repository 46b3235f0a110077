"""A turn is on disk from when it is accepted, so that a crash loses no message that was still waiting."""

from pathlib import Path

from ..kernel import Memory
from ..kernel.forming.tasks import CHAT
from ..kernel.store import Store, waiting
from . import media
from .commands import is_for_code
from .turns import QueuedTurn, TurnRequest


def hold(db: Path, job: QueuedTurn) -> None:
    """Until `job.received` is called. A command is not held: it may quote a secret, and is never stored."""
    if is_for_code(job.request.text):
        return
    with Store(db, job.scope) as store:
        waiting.add(store, job.id, job.request.model_dump_json(include={"text", "image", "session"}))

    def release() -> None:
        job.received = lambda: None
        with Store(db, job.scope) as store:  # Any thread may call it.
            waiting.remove(store, job.id, scrub=job.privacy != "persistent")

    job.received = release


def recover(db: Path, scope: str) -> None:
    """Store the messages that a crash left waiting, in any scope, as stopped turns."""
    with Store(db, scope) as store:
        left = waiting.everyone(store)
    for id, its_scope, said_at, request in left:
        with Store(db, its_scope) as store, store.transaction():
            _store(store, id, said_at, TurnRequest.model_validate_json(request))
            waiting.remove(store, id)


def _store(store: Store, id: str, said_at: str, request: TurnRequest) -> None:
    image = media.decode_image(request.image) if request.image else None
    session = request.session or next(
        (each.session_id for each in store.recent(1) if each.source == CHAT), id
    )
    message = Memory(
        request.text,
        id=id,
        source=CHAT,
        source_role="user",
        session_id=session,
        source_timestamp=said_at,
        metadata={"stopped": True} | ({"image": media.new_name(image)} if image else {}),
    )
    if store.add([message]) and image:
        media.keep_image(store, message, image)
