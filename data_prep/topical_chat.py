"""Topical-Chat (Gopalakrishnan et al., Interspeech 2019; CDLA-Sharing-1.0): two people trade trivia."""

from pathlib import Path

from .records import field, read_document, reading

FILE = "topical-chat-valid-freq.json.gz"


def read_topical_chat(path: Path) -> list[list[str]]:
    """Each chat's messages, in which the two take turns."""
    with reading(str(path)):
        if not isinstance(chats := read_document(path), dict):
            raise ValueError("it should hold a JSON object of chats")
        return [
            [field(turn, "message", str) for turn in field(chat, "content", list)] for chat in chats.values()
        ]
