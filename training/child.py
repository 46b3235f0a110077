"""Starting the worker and listening to it, directly or through `mlx.launch`."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from .run import Event, Job

HEARTBEAT, STOP = b".", b"s"  # Sent on the worker's stdin, which also reaches ranks on other machines.


def run_child(job: Job, report: Callable[[Event], None], launch: Sequence[str]) -> Event:
    """The worker's last word: an "end", an "error", or a "crash" if it had none.

    Exit codes are not trusted, because `mlx.launch` exits with 0 even when every rank fails.
    """
    with (job.out / "train.log").open("a+", errors="replace") as log:
        start, endings = log.tell(), []
        child = subprocess.Popen(
            _command(job, launch),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            process_group=0,  # Ctrl-C reaches only us, and we pass it on.
        )
        with child, _tending(child) as interrupted:
            for line in child.stdout or ():
                if line.startswith(b'{"event"'):
                    event = json.loads(line)
                    endings.append(event) if event["event"] in ("end", "error") else report(event)
        if endings:
            return dict(endings[0])
        if interrupted.is_set():
            raise KeyboardInterrupt
        log.seek(start)
        said = log.read().strip().rpartition("\n")[2]
    killed = f" {signal.Signals(-child.returncode).name}" if child.returncode < 0 else ""
    return {"event": "crash", "cause": f"{said}{killed}".strip() or f"exit status {child.returncode}"}


def _command(job: Job, launch: Sequence[str]) -> list[str]:
    # -P keeps the working folder off the path, where a user's file could shadow a library.
    python = [sys.executable, "-P", "-m"]
    worker = [*python, f"{__package__}.worker", json.dumps(asdict(job), default=str)]
    if not launch:
        return worker
    return [str(Path(sys.executable).with_name("mlx.launch")), *launch, "--", *worker, "--remote"]


@contextmanager
def _tending(child: subprocess.Popen[bytes]) -> Iterator[threading.Event]:
    """Send heartbeats. Ctrl-C asks the worker to save after its step, and a second one does not wait."""
    interrupted, done = threading.Event(), threading.Event()

    def send(message: bytes) -> None:
        with suppress(OSError):
            if child.stdin:
                os.write(child.stdin.fileno(), message)

    def beat() -> None:
        while not done.wait(1):
            send(HEARTBEAT)

    def interrupt(*_: object) -> None:
        child.kill() if interrupted.is_set() else send(STOP)
        interrupted.set()

    previous, heart = signal.signal(signal.SIGINT, interrupt), threading.Thread(target=beat)
    heart.start()
    try:
        yield interrupted
    except BaseException:
        child.kill()
        raise
    finally:
        done.set()
        heart.join()
        signal.signal(signal.SIGINT, previous)
