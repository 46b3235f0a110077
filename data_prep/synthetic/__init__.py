"""Generated first-person chats."""

from .chats import generate_chats

__all__ = ["generate_chats"]
