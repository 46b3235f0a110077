"""What the worker thread holds, and the maintenance that it does between turns."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ..kernel import Kernel, Memory, PagefaultError
from ..kernel.forming import tasks as forming
from ..kernel.paging.models import Embedder, find_model
from ..kernel.store import Store, erasure
from ..kernel.store.rows import digest
from ..tools.drivers import DRIVERS
from .commands import without_commands
from .embeddings import embed_whole
from .errors import Interrupted, NothingToAdd
from .events import Done
from .forming import listener, why_not_forming
from .models import ModelLoader, choose, personalised
from .monitoring import monitor
from .responder import Responder
from .settings import Settings
from .turns import QueuedTurn

_OPEN_SCOPES = 8
_VECTORS_AT_ONCE = 16
_EMBEDDER_REST = 60.0  # Seconds to leave it alone after a failure.
_WITHHELD = 10_000
_NEW_USER = (
    "A front end has named a user, whose memory starts empty. If what is stored already is theirs, as after "
    "an upgrade, find their name at /v1/users and restart with --owner NAME."
)

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Source:
    """Where the memories are, and how they are embedded."""

    db: Path
    scope: str
    embedder: str | None

    def keyword_kernel(self, scope: str) -> Kernel:
        """One that any thread may open, because it runs no embedder."""
        return Kernel.open(self.db, scope=scope, embedder=None, drivers=DRIVERS)


class Worker:
    def __init__(self, source: Source, is_training: Callable[[], bool]) -> None:
        self.source = source
        self.store = Store(source.db, source.scope)
        self.loader = ModelLoader(self.store, is_training)
        self.problem: str | None = None  # What went wrong in maintenance since the last turn.
        self.embedder_problem: str | None = None
        self.not_forming: str | None = None  # Why the loaded model forms nothing.
        self._kernels: dict[str, Kernel] = {}  # By scope, the one last used at the end.
        self._running: list[str] = []  # The scopes of the turns that are under way.
        self._responder = Responder(self.loader)
        self._erasures = erasure.progress(self.store)[0]
        self._embed_after = 0.0
        self._withheld: deque[int] = deque(maxlen=_WITHHELD)  # Digests of what clients have and we kept out.
        self._hinted = False

    @property
    def has_forming(self) -> bool:
        return bool(self._responder.unformed and self.loader.model)

    def kernel(self, scope: str) -> Kernel:
        kernel = self._kernels.pop(scope, None) or Kernel.open(
            self.source.db, scope=scope, embedder=self._embedder, drivers=DRIVERS
        )
        self._kernels[scope] = kernel
        for idle in [each for each in list(self._kernels)[:-_OPEN_SCOPES] if each not in self._running]:
            self._kernels.pop(idle).close()
        return kernel

    def run(self, job: QueuedTurn, settings: Settings) -> Done:
        """Emit the turn's events, and return its last."""
        self.problem = None
        self.forget_erased()
        self._running.append(job.scope)
        try:
            done = self._respond(job, settings)
            if job.client and not done.stored:
                self._withheld.append(digest(done.text))
            return replace(done, not_stored=None if done.stored else _why_not_stored(job, done))
        except NothingToAdd:
            return Done("", not_stored="There is no reply to store: the model had nothing to add.")
        finally:
            if job.client and job.privacy != "persistent":
                self._withheld.append(digest(job.request.text))
            self._running.pop()
            self.forget_erased()  # The turn itself may have erased something.
            self.loader.used_at = time.monotonic()

    def search(self, scope: str, text: str, limit: int) -> tuple[list[Memory], bool]:
        """The best memories, and whether the embedder took part."""
        kernel = self.kernel(scope)
        found, vectors = kernel.search(text, limit), kernel.pager.vectors
        return found, bool(vectors and not vectors.problem)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not (embedder := self._untuned if self.source.embedder == "default" else self._embedder):
            raise PagefaultError(self.embedder_problem or "The daemon runs with `--embedder none`.")
        return embed_whole(embedder, texts)

    def kv(self, action: str, settings: Settings) -> int:
        """Save, restore or clear the KV cache. Return how many tokens were saved or restored."""
        if action == "restore":
            self.loader.load(
                personalised(choose(settings.model, settings.adapter), self.store.path, self.store.scope)
            )
        cache = self.loader.cache
        if action != "clear":
            return 0 if cache is None else cache.save() if action == "save" else cache.restore()
        if cache:
            cache.decoder.clear()
        if (folder := self.store.cache_folder) and folder.exists():
            shutil.rmtree(folder)
        return 0

    def forget_unstored(self) -> None:
        self._responder.unstored.clear()

    def forget_erased(self) -> None:
        """Any process may have erased something that is still in this one's memory."""
        if self._erasures != (begun := erasure.progress(self.store)[0]):
            self._erasures = begun
            self.forget_unstored()
            self.loader.side_decoder = None
        if self.loader.cache:
            self.loader.cache.forget_erased()

    def unload_if_idle(self, settings: Settings, training: bool) -> None:
        """Give the model's memory back, if it is idle or training needs it."""
        self.forget_erased()
        idle = 0 < settings.idle_minutes * 60 < time.monotonic() - self.loader.used_at
        if idle or (training and self.loader.cache):
            self.loader.unload()

    def embed_missing(self, interrupted: Callable[[], bool]) -> None:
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
                raise Interrupted

        unformed = self._responder.unformed
        while unformed and (loaded := self.loader.model):
            scope, session = unformed.popitem()  # After a failure, only the next turn tries again.
            if (reason := why_not_forming(loaded)) and reason != self.not_forming:
                log.warning("%s", reason)
            self.not_forming = reason
            if reason:
                continue
            with self.loader.untuned(loaded) as model:
                try:
                    store = self.kernel(scope).store
                    steps = forming.form(
                        store, monitor(model, check), open_session=session, said_to=listener(loaded)
                    )
                    deque(steps, maxlen=0)
                except Interrupted:
                    unformed[scope] = session
                    return

    def form_again(self, scope: str, settings: Settings) -> None:
        self._responder.form_again(self.kernel(scope).store, settings)

    def close(self) -> None:
        try:
            self._responder.toolbox.close()
            self.loader.unload()
            for kernel in self._kernels.values():
                kernel.close()
            self.store.close()
        finally:
            mx.clear_streams()  # MLX asks this of each thread that ends. Without it, the exit can abort.

    def _respond(self, job: QueuedTurn, settings: Settings) -> Done:
        if client := job.client:
            history = without_commands(client.history) if client.background_task else client.history
            job.client = client = replace(client, history=history, private=frozenset(self._withheld))
            if client.background_task:
                return self._responder.pass_through(job, client, settings)
        if job.privacy == "incognito":
            with Kernel.open(":memory:", embedder=None) as empty:
                return self._responder.converse(job, settings, empty)
        kernel = self.kernel(job.scope)
        if (
            client
            and not (settings.owners or self._hinted or kernel.store.recent(1))
            and self.store.recent(1)
        ):
            self._hinted = True
            log.warning(_NEW_USER)
        return self._responder.converse(job, settings, kernel)

    @cached_property
    def _untuned(self) -> Embedder:
        """Clients keep the vectors that they get, so theirs must not change with our LoRA."""
        return cast(Embedder, find_model("embedder", "untuned"))

    @cached_property
    def _embedder(self) -> Embedder | None:
        """One for all scopes."""
        try:
            return find_model("embedder", self.source.embedder) if self.source.embedder else None
        except PagefaultError as error:
            self.embedder_problem = f"Paging by keywords only. {error}"
            log.warning("%s", self.embedder_problem)
            return None


def _why_not_stored(job: QueuedTurn, done: Done) -> str:
    if job.client and job.client.background_task:
        return "Nothing was stored: this is a front end's own request, such as for a title."
    if job.client and job.request.privacy != "persistent":
        return "Nothing was stored: this model only reads the memory."
    if job.privacy != "persistent":
        return f"Nothing was stored: the privacy mode is {job.privacy}."
    if not done.question_id:
        return "This message manages the memory, so it was not stored as part of the chat."
    if not done.reply_id:
        return "The message was stored. There is no reply to store, only calls of tools."
    return "The reply was not stored: it may repeat what was erased, or said in a privacy mode."
