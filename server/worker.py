"""All that happens on the worker thread: turns, and the chores between them."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import mlx.core as mx

from ..inference.generation import LocalModel
from ..inference.keys import find_key
from ..inference.models import AnyModel, token_counter
from ..inference.remote import Image
from ..inference.saved_cache import erasures
from ..kernel import Handler, Kernel, Memory, PagefaultError, forming
from ..kernel.paging.models import Embedder, find_model
from ..kernel.prompt import Message
from ..kernel.protocol import REFUSAL, screen
from ..kernel.session import RECENT_MESSAGES, Session
from ..kernel.store import Store
from ..tools.toolbox import Toolbox
from . import media, resent
from .resident import Choice, Resident, choose
from .settings import Privacy, Settings
from .turns import Cancelled, ClientChat, Event, Job, TurnRequest, describe, relay_to
from .watched import Watched, watch

SESSION_GAP = timedelta(minutes=30)  # A longer silence starts a new session.
_OPEN_SCOPES = 8
_UNSTORED_MESSAGES = 64
_VECTORS_AT_ONCE = 16
_EMBEDDER_REST = 60.0  # Seconds to leave it alone after a failure.

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Source:
    """Where the memories are, and how they are embedded."""

    db: Path
    scope: str
    embedder: str | None


def choice_for(request: TurnRequest, settings: Settings) -> Choice:
    named = request if request.model or request.adapter else settings
    return choose(named.model, named.adapter)


class Worker:
    def __init__(self, source: Source, is_training: Callable[[], bool]) -> None:
        self.source = source
        self.store = Store(source.db, source.scope)
        self.resident = Resident(self.store, is_training)
        self.problem: str | None = None  # What went wrong in a chore since the last turn.
        self.embedder_problem: str | None = None
        self._kernels: dict[str, Kernel] = {}  # By scope, the one last used at the end.
        self._unstored: dict[tuple[str, Privacy], deque[Memory]] = {}
        self._unformed: dict[str, str] = {}  # Scopes that may have messages to form, and their open session.
        self._erasures = erasures(self.store)[0]
        self._embed_after = 0.0
        self._toolbox = Toolbox(find_key)

    @property
    def has_forming(self) -> bool:
        return bool(self._unformed and self.resident.model)

    def kernel(self, scope: str) -> Kernel:
        kernel = self._kernels.pop(scope, None) or Kernel.open(
            self.source.db, scope=scope, embedder=self._embedder
        )
        self._kernels[scope] = kernel
        if len(self._kernels) > _OPEN_SCOPES:
            self._kernels.pop(next(iter(self._kernels))).close()
        return kernel

    def turn(self, job: Job, settings: Settings) -> Event:
        """Emit the turn's events, and return its last."""
        self.problem = None
        self.forget_erased()
        try:
            if job.client and job.client.chore:
                return self._chore(job, job.client, settings)
            if job.privacy != "incognito":
                return self._converse(job, settings, self.kernel(job.scope))
            with Kernel.open(":memory:", embedder=None) as empty:
                return self._converse(job, settings, empty)
        finally:
            self.resident.used_at = time.monotonic()

    def search(self, scope: str, text: str, limit: int) -> tuple[list[Memory], bool]:
        """The best memories, and whether the embedder took part."""
        kernel = self.kernel(scope)
        found, vectors = kernel.rank(text, limit), kernel.pager.vectors
        return found, bool(vectors and not vectors.problem)

    def kv(self, action: str, settings: Settings) -> int:
        """Save, restore or clear the KV cache. Return how many tokens were saved or restored."""
        if action == "restore":
            self.resident.load(choose(settings.model, settings.adapter))
        cache = self.resident.cache
        if action != "clear":
            return 0 if cache is None else cache.save() if action == "save" else cache.restore()
        if cache:
            cache.decoder.clear()
        if (folder := self.store.cache_folder) and folder.exists():
            shutil.rmtree(folder)
        return 0

    def forget_unstored(self) -> None:
        self._unstored.clear()

    def forget_erased(self) -> None:
        """Any process may have erased something that is still in this one's memory."""
        if self._erasures != (begun := erasures(self.store)[0]):
            self._erasures = begun
            self.forget_unstored()
            self.resident.side = None
        if self.resident.cache:
            self.resident.cache.forget_erased()

    def rest(self, settings: Settings, training: bool) -> None:
        """Give the model's memory back, if it is idle or training needs it."""
        self.forget_erased()
        idle = 0 < settings.idle_minutes * 60 < time.monotonic() - self.resident.used_at
        if idle or (training and self.resident.cache):
            self.resident.unload()

    def catch_up(self, interrupted: Callable[[], bool]) -> None:
        """Embed what was stored without a vector, as by an import."""
        if time.monotonic() < self._embed_after:
            return
        try:
            for kernel in self._kernels.values():
                while not interrupted() and kernel.fill_vectors(_VECTORS_AT_ONCE):
                    self.problem = None
        except PagefaultError:
            self._embed_after = time.monotonic() + _EMBEDDER_REST
            raise

    def form(self, interrupted: Callable[[], bool]) -> None:
        """Form memories with the model that is loaded anyway. What is cut short stays pending."""

        def check() -> None:
            if interrupted():
                raise Cancelled

        while self._unformed and (loaded := self.resident.model):
            scope, session = self._unformed.popitem()  # After a failure, only the next turn tries again.
            with self.resident.untuned(loaded) as model:
                try:
                    store = self.kernel(scope).store
                    deque(forming.form(store, watch(model, check), open_session=session), maxlen=0)
                except Cancelled:
                    self._unformed[scope] = session
                    return

    def close(self) -> None:
        try:
            self._toolbox.close()
            self.resident.unload()
            for kernel in self._kernels.values():
                kernel.close()
            self.store.close()
        finally:
            mx.clear_streams()  # MLX asks this of each thread that ends. Without it, the exit can abort.

    @cached_property
    def _embedder(self) -> Embedder | None:
        """One for all scopes."""
        try:
            return find_model("embedder", self.source.embedder) if self.source.embedder else None
        except PagefaultError as error:
            self.embedder_problem = f"Paging by keywords only. {error}"
            log.warning("%s", self.embedder_problem)
            return None

    def _converse(self, job: Job, settings: Settings, kernel: Kernel) -> Event:
        image = media.decode_image(job.request.image) if job.request.image else None
        session, question = self._question(job, kernel, image)
        try:
            try:
                model = self._model(job, settings, image)
                names = settings.handlers if job.request.handlers is None else job.request.handlers
                handlers = self._toolbox.handlers(names, job.confirm)
            except BaseException:
                session.keep(question)
                raise
            return self._answer(job, session, question, model, handlers)
        finally:
            if image:
                media.keep_image(kernel.store, question, image)

    def _question(self, job: Job, kernel: Kernel, image: Image | None) -> tuple[Session, Memory]:
        text, place = job.request.text, None
        metadata: dict[str, Any] = {"image": media.new_name(image)} if image else {}
        if job.client:
            place = resent.locate(kernel.store, job.client.history, text)
            metadata[resent.PLACE] = place.number
        unstored = self._unstored.setdefault((job.scope, job.privacy), deque(maxlen=_UNSTORED_MESSAGES))
        id = (place.session if place else job.request.session or _ongoing(kernel.store, unstored)) or str(
            uuid4()
        )
        session = Session(kernel, id, lambda: job.privacy == "persistent", [] if job.client else unstored)
        question = session.message(text, "user", **metadata)
        if place and place.question and media.image_of(kernel.store, place.question) == image:
            question = place.question
            if session.may_store():
                resent.withdraw_replies(kernel.store, question)
        return session, question

    def _model(self, job: Job, settings: Settings, image: Image | None = None) -> AnyModel:
        job.check()
        choice = choice_for(job.request, settings)
        if choice != self.resident.choice:
            self._unformed.clear()  # What was said to one model is not sent to the next unasked.
            job.emit({"type": "loading", "model": choice.model})
        model = replace(self.resident.load(choice), max_tokens=job.request.max_tokens or settings.max_tokens)
        if not isinstance(model, LocalModel):
            return replace(model, image=image)
        if image:
            raise PagefaultError(
                "This model cannot see images. Switch to a remote one that can, and ask again."
            )
        if settings.threshold is not None:
            model = replace(model, threshold=settings.threshold)
        return model.with_caution(job.request.caution)

    def _answer(
        self, job: Job, session: Session, question: Memory, model: AnyModel, handlers: list[Handler]
    ) -> Event:
        session.kernel.count_tokens = token_counter(model)
        watched = watch(model, job.check, job.client.instructions if job.client else "")
        recent = None
        if job.client:
            recent = [session.message(m["content"], m["role"]) for m in job.client.history[-RECENT_MESSAGES:]]
        if cache := self.resident.cache:
            cache.private = True
        started, computed, token_times = time.perf_counter(), cache.decoder.computed if cache else 0, []

        def emit(event: Event) -> None:
            if event["type"] == "token":
                token_times.append(time.perf_counter())
            job.emit(event)

        turn = session.turn(question, watched, model.limits, relay_to(emit), recent=recent, handlers=handlers)
        total, answer = time.perf_counter() - started, turn.answer
        if cache:
            cache.private = not turn.stored or bool(recent or watched.instructions or handlers)
        if turn.stored and job.request.form:
            self._unformed[job.scope] = session.id
        job.emit({"type": "window", **describe(answer.window), "budget": model.limits.tokens})
        return {
            "type": "done",
            "text": answer.text,
            "refused": answer.refused,
            "faults": [fault.topic for fault in answer.faults],
            "fault_probability": answer.fault_probability,
            "doubt": answer.doubt,
            "loaded": [memory.id for memory in answer.loaded],
            "stored": turn.stored,
            "question_id": question.id,
            "reply_id": turn.reply.id,
            "usage": _usage(watched, answer.text, model),
            "timings": {
                "waiting": started - job.asked_at,
                "first_token": token_times[0] - started,
                "model": watched.seconds,
                "kernel": total - watched.seconds,
                "total": total,
                "tokens_computed": cache.decoder.computed - computed if cache else None,
            },
        }

    def _chore(self, job: Job, client: ClientChat, settings: Settings) -> Event:
        """Pass a client's own request straight to the model. Nothing is recalled or stored."""
        system = [Message(role="system", content=client.instructions)] if client.instructions else []
        with self.resident.untuned(self._model(job, settings)) as model:
            watched = watch(model, job.check)
            reply = watched.reply([*system, *client.history, Message(role="user", content=job.request.text)])
            text = "".join(screen(reply.pieces)) or REFUSAL
        job.emit({"type": "token", "text": text})
        return {"type": "done", "text": text, "usage": _usage(watched, text, model)}


def _ongoing(store: Store, unstored: deque[Memory]) -> str | None:
    """The session that the timeline is in, which a restart does not end."""
    since = datetime.now(UTC) - SESSION_GAP
    where = "source = :chat AND position NOT NULL AND at > :since"
    last = store.select(where, "at DESC", 1, chat=forming.CHAT, since=since.timestamp())
    return next((each.session_id for each in (*last, *reversed(unstored)) if each.when > since), None)


def _usage(watched: Watched, text: str, model: AnyModel) -> dict[str, Any]:
    """For a remote model these are estimates, so they cannot show that a reply was cut."""
    count = token_counter(model)
    prompt, reply = sum(count(message["content"]) for message in watched.prompt), count(text)
    return {
        "prompt": prompt,
        "reply": reply,
        "cut": isinstance(model, LocalModel) and reply >= model.max_tokens,
    }
