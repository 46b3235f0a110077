"""Telling from a lock file whether a daemon or a training run is going."""

from pathlib import Path

from filelock import FileLock, Timeout


def is_held(lock: Path) -> bool:
    """Whether a live process holds it. The system lets go of it for one that is killed."""
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0.05):  # Long enough to outwait another look like this one.
            return False
    except Timeout:
        return True
