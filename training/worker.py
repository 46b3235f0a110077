"""The child process that trains. It takes a job as JSON and reports events as JSON lines."""

import json
import os
import signal
import sys
import threading
import time

from ..inference.validation import validate
from ..kernel import PagefaultError
from .run import Event, Job, train


def main(job: str, supervisor: int) -> int:
    interrupted = threading.Event()
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: interrupted.set())
    threading.Thread(target=_end_with, args=(supervisor,), daemon=True).start()
    try:
        result = train(validate(Job, json.loads(job), "The job"), _report, interrupted.is_set)
    except (PagefaultError, OSError) as error:  # Trying again would not help.
        _report({"event": "error", "message": str(error)})
        return 1
    _report({"event": "end", **result})
    return 0


def _report(event: Event) -> None:
    print(json.dumps(event), flush=True)


def _end_with(parent: int) -> None:
    """An orphan would go on writing into a folder that the next run believes it has to itself."""
    while os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
