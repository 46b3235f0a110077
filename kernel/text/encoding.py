"""Text as it arrives from outside, made safe to store, tokenize and print."""

import io
import json
import re
from typing import IO, Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def decode(data: bytes) -> str:
    """Text as editors really save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data))


def decoding(file: io.BufferedReader) -> IO[str]:
    """`decode` for a file that is too large to hold. Every line ends in a plain newline."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))


def trimmed(line: str) -> str:
    """Without white space around it, or the byte order mark that joining two files leaves there."""
    return line.strip().strip("\ufeff").strip()


def well_formed(text: str) -> str:
    """Half an emoji, which JSON allows and SQLite and tokenizers do not, becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Remembered text must not be able to send escape codes to the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def terminal_safe_json(value: object, **options: Any) -> str:
    """JSON that keeps accents readable and escapes every control character, the 8-bit ones too."""
    text = json.dumps(value, ensure_ascii=False, **options)
    return _CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
