"""Keeping a run alive overnight: one run a folder, in a child process that is restarted if it crashes."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from ..kernel import PagefaultError
from ..kernel.files import home
from .run import Event, Job

MAX_RESTARTS = 3

_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|insufficient memory|bad_alloc|malloc|SIGKILL", re.IGNORECASE)


def supervise(job: Job, report: Callable[[Event], None]) -> Event:
    """`run.train` in a child process. Ctrl-C lets it save, and gives a result that is not `finished`."""
    with exclusive(job.out), announce_training():
        resumed_from: list[int] = []

        def watch(event: Event) -> None:
            if event["event"] == "start":
                resumed_from.append(event["resumed_from"])
            report(event)

        for restarts in range(MAX_RESTARTS + 1):
            last = _run_child(job, watch)
            if last["event"] == "error":
                raise PagefaultError(last["message"])
            if last.pop("event") == "end":
                return last | {"resumed_from": resumed_from[0], "restarts": restarts}
            if _OUT_OF_MEMORY.search(last["cause"]):
                job = replace(job, settings=replace(job.settings, recompute=True))
            report({"event": "crash", "cause": last["cause"]})
    raise PagefaultError(
        f"Training crashed {MAX_RESTARTS + 1} times: {last['cause']}. See {job.out}/train.log."
    )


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


def _run_child(job: Job, report: Callable[[Event], None]) -> Event:
    """The child's last word: an "end", an "error", or a "crash" if it had none."""
    # -P keeps the working folder off the path, where a user's file could shadow a library.
    command = [sys.executable, "-P", "-m", f"{__package__}.worker", json.dumps(asdict(job), default=str)]
    # Said to stop macOS's GPU watchdog from killing long steps while the display is on.
    environment = {"AGX_RELAX_CDM_CTXSTORE_TIMEOUT": "1", **os.environ}
    with (job.out / "train.log").open("a+", errors="replace") as log:
        start, last = log.tell(), None
        child = subprocess.Popen(
            [*command, str(os.getpid())],
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            text=True,
            process_group=0,
        )
        with _forwarding_interrupt(child) as interrupts, child:
            for line in child.stdout or ():
                if not line.startswith('{"event"'):
                    continue
                if (event := json.loads(line))["event"] in ("end", "error"):
                    last = event
                else:
                    report(event)
        if last:
            return dict(last)
        if interrupts:
            raise KeyboardInterrupt
        log.seek(start)
        said = log.read().strip().rpartition("\n")[2]
    killed = f" ({signal.Signals(-child.returncode).name})" if child.returncode < 0 else ""
    return {"event": "crash", "cause": f"{said}{killed}".strip() or f"exit status {child.returncode}"}


@contextmanager
def _forwarding_interrupt(child: subprocess.Popen[str]) -> Iterator[list[int]]:
    """The first Ctrl-C asks the child to save after its step. A second one does not wait."""
    interrupts: list[int] = []

    def forward(number: int, frame: object) -> None:
        child.send_signal(signal.SIGKILL if interrupts else signal.SIGINT)
        interrupts.append(number)

    previous = signal.signal(signal.SIGINT, forward)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, previous)
