"""Why the runtime did not do what it was asked. A front end decides how to report each."""

from ..inference.endpoints import Rejected, RemoteError
from ..inference.options import Unsupported
from ..kernel import PagefaultError

__all__ = [
    "Interrupted",
    "NotFound",
    "NothingToAdd",
    "QueueFull",
    "Rejected",
    "RemoteError",
    "Unavailable",
    "Unsupported",
]


class NotFound(PagefaultError):
    """What the request names is not there, or no longer."""


class QueueFull(PagefaultError):
    """Too many requests are waiting. The same one will work shortly."""


class Unavailable(PagefaultError):
    """No turn can run now: the engine is stopping, or training needs the memory."""


class Interrupted(Exception):
    """Stops the model, when a turn is cancelled or forming has to give way to one."""


class NothingToAdd(Exception):
    """A reply that a client asked to continue was whole already. The loop would take silence for a fault."""
