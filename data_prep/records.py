"""Checks shared by the readers of public data sets, so that a bad file gets one line naming the place."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ..kernel import PagefaultError
from ..kernel.files import parse_json, read_json
from ..kernel.text.encoding import decode

T = TypeVar("T")

_NOUNS: dict[type, str] = {str: "text", list: "a list", dict: "an object", int: "a whole number"}


def read_document(path: Path) -> Any:
    """A JSON file, which may be gzipped."""
    return _read_gzipped(path) if path.suffix.lower() == ".gz" else read_json(path)


def read_records(path: Path, what: str) -> list[Any]:
    records = read_document(path)
    if not isinstance(records, list):
        raise PagefaultError(f"{path} is not {what}: it should hold a JSON list.")
    return records


def field(record: object, key: str, kind: type[T]) -> T:
    if not isinstance(record, dict) or key not in record:
        raise ValueError(f"`{key}` is missing")
    if not isinstance(value := record[key], kind):
        raise ValueError(f"`{key}` should be {_NOUNS[kind]}")
    return value


def text_field(record: object, key: str) -> str:
    """Text with plain spaces. Some answers are numbers, which a data frame may have saved as 3.0."""
    value: Any = record.get(key) if isinstance(record, dict) else None
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return str(value).removesuffix(".0")
    return field(record, key, str).replace("\N{NO-BREAK SPACE}", " ").strip()


def question_text(record: object) -> str:
    if not (text := text_field(record, "question")):
        raise ValueError("`question` is empty")
    return text


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Report a bad value as an error at `place`."""
    try:
        yield
    except ValueError as error:
        raise PagefaultError(f"{place}: {error}.") from error


def _read_gzipped(path: Path) -> Any:
    try:
        text = decode(gzip.decompress(path.read_bytes()))
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise PagefaultError(f"{path} is cut short or is not gzipped text.") from error
    except OSError as error:
        raise PagefaultError(f"Cannot read {path}: {error.strerror}.") from error
    return parse_json(text, str(path))
