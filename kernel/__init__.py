"""What is remembered and what is loaded. Nothing here imports MLX."""

from .continuity import ContinuityEngine
from .errors import PagefaultError
from .handlers import Handler
from .kernel import Kernel
from .loop import Answer, Fault, Limits, Model, Reply
from .memory import Memory
from .window import Window

__all__ = [
    "Answer",
    "ContinuityEngine",
    "Fault",
    "Handler",
    "Kernel",
    "Limits",
    "Memory",
    "Model",
    "PagefaultError",
    "Reply",
    "Window",
]
