"""Keeping a run alive overnight: one run a folder, in a child process that is restarted if it crashes."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from ..kernel import PagefaultError
from ..kernel.files import home
from .checkpoints import Checkpoints
from .child import run_child
from .run import Event, Job

MAX_RESTARTS = 3
_LEANER = 0.8  # Of the memory plan, each time that it runs out.

_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|insufficient memory|bad_alloc|malloc|SIGKILL", re.IGNORECASE)


def supervise(job: Job, report: Callable[[Event], None], launch: Sequence[str] = ()) -> Event:
    """`run.train` in a child process. Ctrl-C lets it save, and gives a result that is not `finished`."""
    with exclusive(job.out), announce_training():
        starts: list[int] = []  # The step from which each child went on.

        def watch(event: Event) -> None:
            if event["event"] == "start":
                starts.append(event["resumed_from"])
            report(event)

        restarts, failures, before = 0, 0, None
        while (last := run_child(job, watch, launch))["event"] == "crash":
            # Only crashes with no checkpoint between them count, or a long night would use them up.
            saved = Checkpoints(job.out / "checkpoints").latest()
            failures = 1 if saved != before else failures + 1
            restarts, before = restarts + 1, saved
            if failures > MAX_RESTARTS:
                raise PagefaultError(
                    f"Training crashed {failures} times: {last['cause']}. See {job.out}/train.log."
                )
            if _OUT_OF_MEMORY.search(last["cause"]):
                share = job.settings.memory_share * _LEANER
                job = replace(job, settings=replace(job.settings, recompute=True, memory_share=share))
            report(last)
        if last.pop("event") == "error":
            raise PagefaultError(last["message"])
        return last | {"resumed_from": starts[0], "restarts": restarts}


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a run's folder. The same process may hold it twice."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.resolve() / ".lock", timeout=0, is_singleton=True).acquire()
    except Timeout:
        raise PagefaultError(f"Another run is using {folder}.") from None
    with held:
        yield


@contextmanager
def announce_training() -> Iterator[None]:
    """The daemon unloads its model while this lock is held. If another run holds it, that says the same."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(FileLock(home() / "training.lock", timeout=1, is_singleton=True))
        yield


def keep_awake() -> None:
    """Stop a Mac from idling to sleep for as long as this process lives."""
    if sys.platform == "darwin":
        subprocess.Popen(["/usr/bin/caffeinate", "-is", "-w", str(os.getpid())])
