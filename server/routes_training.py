"""Feedback on replies, and the personal tune that learns from it."""

import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from fastapi import APIRouter
from pydantic import Field

from ..jobs.personal_history import read_history
from ..jobs.personal_report import read_progress
from ..kernel import PagefaultError
from ..kernel.store.feedback import Verdict, give_feedback
from ..kernel.store.tunes import Tunes, trained_on_erased
from ..runtime.locks import is_held
from ..runtime.models import choose
from ..runtime.settings import Name, Strict
from . import bodies
from .bodies import returns
from .errors import HttpError
from .requests import Caller, InScope
from .routes_turns import require

router = APIRouter(prefix="/v1", tags=["Training"])


class Marking(Strict):
    id: Name = Field(description="The reply's.")
    verdict: Verdict
    correction: str = Field(default="", max_length=2000, description="The right answer, for a wrong reply.")


class TuneOptions(Strict):
    minutes: float = Field(default=30, gt=0, le=720, description="Of training, at most.")
    questions: int = Field(default=60, ge=2, le=1000, description="In each of the tests that judge it.")


class Which(Strict):
    number: int | None = Field(ge=1, description="Of a personal adapter. Null: the general one.")


@dataclass(frozen=True)
class Child:
    """A tune runs as a command of its own, so that its crash is not the daemon's."""

    process: subprocess.Popen[bytes]
    errors: IO[bytes]

    @property
    def problem(self) -> str | None:
        if self.process.poll() in (None, 0, -signal.SIGTERM):
            return None
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace").strip().rpartition("\n")[2]


@router.post("/turn/feedback", responses=returns(bodies.Marked))
def mark(marking: Marking, context: InScope) -> dict[str, Any]:
    """A correction becomes a memory at once."""
    with context.writable_store() as store:
        require(store, marking.id)
        memory = give_feedback(store, marking.id, marking.verdict, marking.correction)
    return {"verdict": marking.verdict, "memory": memory and memory.to_dict()}


@router.get("/training", responses=returns(bodies.Training))
def training(context: InScope) -> dict[str, Any]:
    """The scope's personal adapters, and how far its latest tune has come."""
    tunes, child = _tunes(context), _children(context).get(context.scope)
    with context.store() as store:
        tainted = trained_on_erased(store)
    general, in_use = _general(context), personal_in_use(context)
    adapters = [
        {"number": each.number, "finished": each.finished, "figures": each.figures}
        | {"tuned_from": each.general, "usable": each.general == str(general)}
        | {"in_use": each.number == in_use, "trained_on_erased": each in tainted}
        for each in tunes.adapters()
    ]
    state = {"running": _is_running(context), "problem": child and child.problem, "adapters": adapters}
    return state | read_progress(tunes)


@router.post("/training/start", responses=returns(bodies.Training))
def start(options: TuneOptions, context: InScope) -> dict[str, Any]:
    """Run `pagefault tune --mine`. The local model does not answer until it ends."""
    settings, source = context.engine.settings, context.engine.source
    if _is_running(context) or context.engine.is_training():
        raise HttpError(409, "A training run is going already.")
    if not (choice := choose(settings.model, settings.adapter)).is_tunable:
        raise HttpError(409, "Choose a local model with an adapter in Settings first.")
    with context.writable_store() as store:
        read_history(store)
    embedder = source.embedder if isinstance(source.embedder, str) else "none"
    flags = {"db": source.db, "scope": context.scope, "adapter": choice.adapter, "embedder": embedder}
    flags |= {"hours": options.minutes / 60, "limit": options.questions}
    command = [
        sys.executable,
        "-P",
        "-m",
        "pagefault",
        "tune",
        "--mine",
        *(f"--{k}={v}" for k, v in flags.items()),
    ]
    errors = TemporaryFile()  # noqa: SIM115 (it lives as long as the child)
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
    _children(context)[context.scope] = Child(process, errors)
    return training(context)


@router.post("/training/stop", responses=returns(bodies.Training))
def stop(context: InScope) -> dict[str, Any]:
    if child := _children(context).get(context.scope):
        child.process.terminate()  # Ctrl-C would be ignored under a daemon that runs in the background.
    elif _is_running(context):
        raise HttpError(409, "This daemon did not start that tune. Stop it where it was started.")
    return training(context)


@router.post("/training/use", responses=returns(bodies.Training))
def use(which: Which, context: InScope) -> dict[str, Any]:
    """Answer with this adapter from the next turn on, whenever the one that it was tuned from is selected."""
    _tunes(context).use(which.number)
    return training(context)


@router.post("/training/drop", responses=returns(bodies.Training))
def drop(which: Which, context: InScope) -> dict[str, Any]:
    if which.number is None:
        raise HttpError(400, "Only a personal adapter can be dropped.")
    _tunes(context).drop(which.number)
    return training(context)


def personal_in_use(context: Caller) -> int | None:
    """The number of the personal adapter that would answer now."""
    tunes = _tunes(context)
    folder = tunes.standing_in_for(_general(context))
    return int(folder.name) if folder and folder.parent == tunes.folder else None


def _general(context: Caller) -> Path | None:
    """The selected adapter, if a personal one could stand in for it."""
    with suppress(PagefaultError):  # The status says what is wrong with the selection.
        choice = choose(context.engine.settings.model, context.engine.settings.adapter)
        return choice.adapter if choice.is_tunable else None
    return None


def _tunes(context: Caller) -> Tunes:
    with context.store():  # It checks the scope's name.
        return Tunes(Path(context.engine.source.db), context.scope)


def _children(context: Caller) -> dict[str, Child]:
    children: dict[str, Child] = context.request.app.state.tunes
    return children


def _is_running(context: Caller) -> bool:
    child = _children(context).get(context.scope)
    return bool(child and child.process.poll() is None) or is_held(_tunes(context).lock)
