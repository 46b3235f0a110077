"""What is remembered and what is loaded. Nothing here imports MLX."""

from .continuity import ContinuityEngine
from .drivers import Driver, conversation
from .errors import PagefaultError
from .handlers import Handler
from .kernel import Kernel
from .loop import Answer, Fault, Model, Reply
from .memory import Memory
from .paging.hits import Hit, Request
from .profile import Limits, Profile
from .window import Window

__all__ = [
    "Answer",
    "ContinuityEngine",
    "Driver",
    "Fault",
    "Handler",
    "Hit",
    "Kernel",
    "Limits",
    "Memory",
    "Model",
    "PagefaultError",
    "Profile",
    "Reply",
    "Request",
    "Window",
    "conversation",
]
