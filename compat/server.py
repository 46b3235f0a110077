"""The chat engine as `server/` had it: with dicts for events, and an HTTP status on each refusal."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from ..kernel import Kernel, Memory
from ..kernel.store import Store
from ..runtime import engine, models, responder, worker
from ..runtime.client_chats import replies_to
from ..runtime.errors import NotFound, QueueFull, Unavailable
from ..runtime.settings import Settings
from ..runtime.turns import ClientChat, Job, TurnRequest
from ..server.errors import HttpError, status_of
from ..server.wire import encode
from .turns import Event, as_dicts
from .widening import alias, old_keywords, seen_as

T = TypeVar("T")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (NotFound, QueueFull, Unavailable) as error:
        raise HttpError(status_of(error), str(error)) from error


def withdraw_replies(store: Store, question: Memory) -> None:
    store.remove(store.seqs(reply.id for reply in replies_to(store, question)).values(), "regenerate")


class Resident(models.ModelLoader):
    side = alias("side_decoder")
    refuse_if_training = _refusing()(models.ModelLoader.refuse_if_training)


class Answering(responder.Responder):
    __init__ = old_keywords(resident="loader")(responder.Responder.__init__)
    resident = alias("loader")

    def converse(self, job: Job, settings: Settings, kernel: Kernel) -> Event:  # type: ignore[override]
        return encode(super().converse(job, settings, kernel))

    def chore(self, job: Job, client: ClientChat, settings: Settings) -> Event:
        return encode(self.pass_through(job, client, settings))


class Worker(worker.Worker):
    rest = worker.Worker.unload_if_idle
    catch_up = worker.Worker.embed_missing
    kv = _refusing()(worker.Worker.kv)

    @property
    def resident(self) -> Resident:
        return seen_as(Resident, self.loader)

    @_refusing()
    def turn(self, job: Job, settings: Settings) -> Event:
        return encode(self.run(job, settings))


class Engine(engine.Engine):
    submit = _refusing()(engine.Engine.submit)
    confirm = _refusing()(engine.Engine.confirm)

    def turn(self, request: TurnRequest) -> Generator[Event, None, None]:
        return as_dicts(self.stream(request))

    @_refusing()
    def call(self, work: Callable[[Any], T]) -> "Future[T]":
        return super().call(lambda current: work(seen_as(Worker, current)))
