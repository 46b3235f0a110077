"""The queue before the one thread that does all MLX work. The daemon and the terminal chat both run one."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from ..inference.models import token_counter
from ..inference.options import check_options
from ..kernel import PagefaultError
from ..kernel.files import home
from ..kernel.store import Store
from ..kernel.validation import validate
from ..kernel.window import estimate_tokens
from . import waiting
from .commands import is_for_code
from .errors import Interrupted, NotFound, QueueFull, Unavailable
from .events import Cancelled, Ending, Event, Failed, Started
from .locks import is_held
from .media import decode_image
from .models import choose, describe_model, personalised
from .responder import choice_for
from .settings import Settings, strictest
from .turns import QueuedTurn, TurnRequest
from .worker import Source, Worker

MAX_QUEUE = 32
MAX_PASSED = 8
TICK = 0.5  # Seconds of quiet between rounds of maintenance.

T = TypeVar("T")
log = logging.getLogger("pagefault")


class Engine:
    def __init__(self, source: Source, settings: Settings, *, yields_to_training: bool = True) -> None:
        self.source, self.settings = source, settings
        self._training_lock = home() / "training.lock" if yields_to_training else None
        self.activity = "idle"  # Or "working", or "forming".
        self.mode_changes = 0  # How often the privacy mode has changed.
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._jobs: dict[str, QueuedTurn] = {}  # Waiting or running.
        self._lock = threading.RLock()
        self._closed = False
        self._passed = 0  # Turns that wait for a silent server while a later one runs.
        started: Future[Worker] = Future()
        self._thread = threading.Thread(target=self._run, args=(started,), name="worker", daemon=True)
        self._thread.start()
        self._worker = started.result()

    def submit(self, job: QueuedTurn, *, durable: bool = False) -> None:
        """Once this returns, the job is sure to get a last event. A `durable` one's text survives a crash."""
        Store(self.source.db, job.scope).close()  # It checks the scope's name.
        if job.request.image:
            decode_image(job.request.image)
        choice = choice_for(job.request, self.settings)
        if not is_for_code(job.request.text):  # A command needs no model.
            check_options(choice.model, job.client.needs if job.client else {})
            self._worker.loader.refuse_if_training(choice)
        job.give_way = self._give_way
        with self._lock:
            self._admit()
            job.privacy = strictest(job.request.privacy, self.settings.privacy)
            if durable and job.privacy == "persistent":
                waiting.hold(self.source.db, job)
            job.emit(Started(job.id, len(self._jobs), job.privacy))
            self._jobs[job.id] = job
            self._queue.put(lambda: self._run_job(job))

    def stream(self, request: TurnRequest) -> Generator[Event, None, None]:
        """A turn's events, for a caller in this process. Closing the iterator cancels the turn."""
        events: SimpleQueue[Event] = SimpleQueue()
        self.submit(job := QueuedTurn(request, self.source.scope, events.put))
        try:
            while not isinstance(event := events.get(), Ending):
                yield event
            yield event
        finally:
            job.cancelled.set()

    def cancel(self, id: str | None = None) -> int:
        """Cancel one turn, or all. Return how many that was."""
        with self._lock:
            jobs = [job for job in self._jobs.values() if id in (None, job.id)]
        for job in jobs:
            job.cancelled.set()
        return len(jobs)

    def confirm(self, call: str, allow: bool) -> None:
        with self._lock:
            for job in self._jobs.values():
                asked, answer = job.awaiting or (None, None)
                if asked == call and answer and not answer.done():
                    answer.set_result(allow)
                    return
        raise NotFound("No tool call with that id is waiting. It may have timed out.")

    def call(self, work: Callable[[Worker], T]) -> "Future[T]":
        future: Future[T] = Future()
        with self._lock:
            self._admit()
            self._queue.put(lambda: _settle(future, lambda: work(self._worker)))
        return future

    def load_model(self) -> None:
        """Load the settings' model now, so that the first turn need not wait for it."""
        choice = choose(self.settings.model, self.settings.adapter)
        self.call(
            lambda worker: worker.loader.load(personalised(choice, worker.store.path, self.source.scope))
        ).result()

    def call_if_idle(self, work: Callable[[Worker], T]) -> "Future[T] | None":
        with self._lock:
            return None if self._jobs or self.activity != "idle" else self.call(work)

    def change(self, changes: dict[str, Any], save: Callable[[Settings], None] = lambda _: None) -> Settings:
        with self._lock:
            if "model" in changes:
                changes = {"adapter": None} | changes  # The old one belongs to the old model.
            settings = validate(Settings, self.settings.model_dump() | changes, "The settings")
            if changes.keys() & {"model", "adapter"}:
                describe_model(settings.model, settings.adapter)
            save(settings)
            if settings.privacy != self.settings.privacy:
                self.mode_changes += 1
                for job in self._jobs.values():
                    job.privacy = strictest(job.privacy, settings.privacy)
                self._queue.put(self._worker.forget_unstored)
            self.settings = settings
            private = [job for job in self._jobs.values() if job.privacy != "persistent"]
        for job in private:
            job.received()
        return settings

    def count_tokens(self, text: str) -> int:
        """By the loaded model's tokenizer, or else an estimate. Any thread may call it."""
        model = self._worker.loader.model
        return token_counter(model)(text) if model else estimate_tokens(text)

    def is_training(self) -> bool:
        return bool(self._training_lock and is_held(self._training_lock))

    def status(self) -> dict[str, Any]:
        """It reads the worker's state without waiting for it."""
        choice, cache = self._worker.loader.choice, self._worker.loader.cache
        return {
            "activity": self.activity,
            "turns": len(self._jobs),
            "training": self.is_training(),
            "privacy": self.settings.privacy,
            "loaded": choice and {"model": choice.model, "adapter": choice.adapter and str(choice.adapter)},
            "kv_tokens": len(cache.decoder.tokens) if cache else 0,
            "problem": self._worker.problem or self._worker.embedder_problem,
            "not_forming": self._worker.not_forming,
        }

    def close(self) -> None:
        """Waiting turns lose their reply but not their text, and the KV cache is saved."""
        with self._lock:
            self._closed = True
            self.cancel()
            self._queue.put(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _admit(self) -> None:
        if self._closed:
            raise Unavailable("The daemon is stopping.")
        if self._queue.qsize() >= MAX_QUEUE:
            raise QueueFull(f"{MAX_QUEUE} requests are waiting already. Try again shortly.")

    def _run(self, started: "Future[Worker]") -> None:
        # Made here, because connections belong to their thread.
        _settle(started, lambda: Worker(self.source, self.is_training))
        if started.exception():
            return
        worker = started.result()
        while True:
            try:
                task = self._queue.get(timeout=TICK)
            except Empty:
                self._maintain(worker)
                continue
            if task is None:
                worker.close()
                return
            with self._doing("working"):
                task()

    def _give_way(self) -> None:
        """Run the next task inside the current one, whose reply goes on arriving on a thread of its own."""
        if self._queue.empty() or self._passed == MAX_PASSED:
            return
        if (task := self._queue.get()) is None:
            self._queue.put(None)
            return
        self._passed += 1
        try:
            task()
        finally:
            self._passed -= 1
            self.activity = "working"

    def _run_job(self, job: QueuedTurn) -> None:
        last: Ending
        try:
            try:
                last = self._worker.run(job, self.settings)
            finally:
                job.received()
        except Interrupted:
            last = Cancelled()
        except PagefaultError as error:
            last = Failed(str(error), error)
        except Exception as error:  # Such as running out of memory. The next turn may well work.
            log.exception("A turn failed.")
            last = Failed(f"The turn failed: {error}", error.with_traceback(None))
        with self._lock:
            del self._jobs[job.id]
            self.activity = "idle"
        job.emit(last)

    def _maintain(self, worker: Worker) -> None:
        looked_at, training = time.monotonic(), self.is_training()

        def interrupted() -> bool:
            nonlocal looked_at, training
            if time.monotonic() - looked_at > TICK:
                looked_at, training = time.monotonic(), self.is_training()
            return training or not self._queue.empty() or self.settings.privacy != "persistent"

        try:
            worker.unload_if_idle(self.settings, training)
            if self.settings.forming and worker.has_forming and not interrupted():
                with self._doing("forming"):
                    worker.form(lambda: interrupted() or not self.settings.forming)
            worker.embed_missing(interrupted)
        except Exception as error:  # The thread must outlive any failure here.
            if worker.problem != str(error):
                log.warning("%s", error, exc_info=not isinstance(error, PagefaultError))
            worker.problem = str(error)

    @contextmanager
    def _doing(self, activity: str) -> Iterator[None]:
        self.activity = activity
        try:
            yield
        finally:
            self.activity = "idle"


def _settle(future: "Future[T]", work: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
