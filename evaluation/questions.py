"""A person's own questions: reading them from CSV or TOML, and finding where their chat answers them."""

import csv
import io
import re
import tomllib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Question
from ..data_prep.imports.times import AmbiguousDate, DateOrder, parse_time
from ..kernel import Kernel, Memory, PagefaultError
from ..kernel.files import read_text, write_text
from ..kernel.store.derived import FORMED
from ..kernel.store.rows import fold
from ..kernel.text.dates import write_day
from ..kernel.text.words import stems
from ..kernel.window import header, line
from .scoring import holds_answer

MAX_BYTES = 5_000_000

_COLUMNS = {
    "question": ("question", "questions", "q", "ask"),
    "answer": ("answer", "answers", "a", "expected", "expected answer", "right answer", "correct answer"),
    "kind": ("kind", "category"),
    "evidence": ("evidence", "quote"),
    "forbidden": ("forbidden",),
}
_NAMES = {spelling: name for name, spellings in _COLUMNS.items() for spelling in spellings}
_NEVER_TOLD = ("", "-", "–", "—", "n/a", "never told")
_FORMULA = r"(?=[=+@-])"  # A spreadsheet would run such a cell, unless an apostrophe leads it.
_CANDIDATES = 100
_DAY_IN_FIGURES = re.compile(
    r"\d{4}[./]\d\d?[./]\d\d?|\d\d?[./-]\w{1,3}[./-]\d{4}|\d\d?(/\d\d?/|-[^\W\d]{3}-)\d\d"
)


@dataclass(frozen=True)
class OwnQuestion:
    question: Question
    quote: str  # Words of the message that answers it, where the answer itself does not stand there.


def read_questions(path: Path, order: DateOrder | None = None) -> list[OwnQuestion]:
    path = path.expanduser()
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise PagefaultError(f"{path} is too long for a list of questions. The limit is {MAX_BYTES:,} bytes.")
    if path.is_file() and zipfile.is_zipfile(path):
        raise PagefaultError(f"{path} is a workbook. Save it as CSV UTF-8.")
    try:
        text = re.sub("\r\n?", "\n", read_text(path)).replace("\ufeff", "")
    except PagefaultError as error:
        advice = " Save it as CSV UTF-8." if isinstance(error.__cause__, UnicodeError) else ""
        raise PagefaultError(f"{error}{advice}") from error
    rows = _toml_rows(text, path) if ".toml" in path.name.lower() else _csv_rows(text, path)
    if not (listed := [_listed(index, *row, order) for index, row in enumerate(rows)]):
        raise PagefaultError(f"{path} holds no questions.")
    return listed


def write_questions(path: Path, questions: Sequence[Question], memories: Mapping[str, Memory]) -> None:
    """With a byte order mark, without which Excel garbles accents."""
    rows = [
        (each.text, each.answer or "", " ".join(memories[each.evidence[0]].content.split()))
        for each in questions
    ]
    text = io.StringIO()
    cells = [[re.sub(f"^{_FORMULA}", "'", cell) for cell in row] for row in rows]
    csv.writer(text).writerows([("question", "answer", "evidence"), *cells])
    write_text(path, f"\ufeff{text.getvalue()}")


def locate(listed: Sequence[OwnQuestion], memories: Sequence[Memory], kernel: Kernel) -> list[Question]:
    """Each with its evidence: the messages that hold its quote or its answer. None means "not stored"."""
    folded = [(fold(each.content), each) for each in reversed(memories) if each.source != FORMED]

    def evidence(question: Question, quote: str) -> Iterator[str]:
        ranked = [each for each in kernel.rank(question.text, _CANDIDATES) if each.source != FORMED]
        for value in [quote] if quote else question.accepted:
            forms = [fold(value)] if quote else list(map(fold, value.split("|")))
            spelled = [each for text, each in folded if any(form in text for form in forms)]
            if quote:
                holding = spelled
            elif forms[0].rstrip(".") in ("yes", "no"):  # It stands in no message.
                holding = [each for each in ranked if stems(each.content) & stems(question.text)]
            else:
                part = replace(question, answer=value, accepted=(value,))
                candidates = [*ranked, *spelled[:_CANDIDATES]]
                holding = [each for each in candidates if holds_answer(f"{header(each)} {line(each)}", part)]
            if holding:
                yield max(holding, key=lambda each: _fit(each, question)).id

    return [
        replace(each.question, evidence=tuple(dict.fromkeys(evidence(each.question, each.quote))))
        if each.question.answer
        else each.question
        for each in listed
    ]


def _fit(memory: Memory, question: Question) -> tuple[bool, bool, int]:
    """On the subject, and then the user's own word before the assistant's echo of it."""
    shared = len(stems(memory.content) & stems(question.text))
    return shared > 0, memory.source_role != "assistant", shared


def _listed(index: int, row: Mapping[str, str], where: str, order: DateOrder | None) -> OwnQuestion:
    row = {name: " ".join(cell.split()) for name, cell in row.items()}
    if not row.get("question"):
        raise PagefaultError(f"{where} has an answer and no question.")
    try:
        accepted = () if fold(answer := row.get("answer", "")) in _NEVER_TOLD else _parts(answer, order)
        forbidden = _parts(row.get("forbidden", ""), order)
    except AmbiguousDate as error:
        raise PagefaultError(f"{where}: {error}") from error
    question = Question(
        index,
        row["question"],
        "; ".join(accepted) or None,
        fold(row.get("kind", "")).rstrip(".") or "plain",
        accepted=accepted,
        forbidden=forbidden,
    )
    return OwnQuestion(question, row.get("evidence", ""))


def _parts(cell: str, order: DateOrder | None) -> tuple[str, ...]:
    forms = (filter(None, map(str.strip, part.split("|"))) for part in cell.split(";"))
    return tuple(filter(None, ("|".join(_with_day(form, order) for form in each) for each in forms)))


def _with_day(form: str, order: DateOrder | None) -> str:
    """A spreadsheet rewrites a typed date in figures, which no reply will use."""
    if re.fullmatch(r"\d\d?-[^\W\d]{3}", form):  # "12-Apr"
        return f"{form}|{form.replace('-', ' ')}"
    if not _DAY_IN_FIGURES.fullmatch(form):
        return form
    try:
        day = parse_time(form, order)
    except AmbiguousDate:
        raise
    except PagefaultError:  # A code, then.
        return form
    return f"{form}|{write_day(day)}" if day else form


def _column(heading: str) -> str | None:
    return _NAMES.get(fold(heading.replace("_", " ").replace("-", " ")).strip("#*:. "))


def _csv_rows(text: str, path: Path) -> Iterator[tuple[dict[str, str], str]]:
    """The heading tells the delimiter. Titles above it are passed over."""
    lines = text.splitlines(keepends=True)
    headings = (
        (start, delimiter, list(map(_column, next(csv.reader([each[:1000]], delimiter=delimiter), []))))
        for start, each in enumerate(lines[:50], 1)
        for delimiter in ",;\t|"
    )
    start, delimiter, columns = next(
        (each for each in headings if {"question", "answer"} <= set(each[2])), (0, "", [])
    )
    if not start:
        raise PagefaultError(f"{path} needs a row of headings, with the columns `question` and `answer`.")
    if doubled := [name for name in _COLUMNS if columns.count(name) > 1]:
        raise PagefaultError(f"{path}, line {start} has two columns for the {doubled[0]}.")
    reader = csv.reader(
        io.StringIO("".join(lines[start:])), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            where = f"{path}, line {start + reader.line_num}"
            row = {
                name: re.sub(f"^'{_FORMULA}", "", cell)
                for name, cell in zip(columns, cells, strict=False)
                if name
            }
            if not any(map(str.strip, row.values())) or cells[0].startswith("# "):
                continue
            if any(map(str.strip, cells[len(columns) :])):
                raise PagefaultError(
                    f"{where} has more cells than headings. Quote a text with {delimiter!r}."
                )
            if "answer" not in row and not row.get("question", "").strip().endswith("?"):
                raise PagefaultError(f"{where} has no {delimiter!r} between its question and its answer.")
            if _column(row.get("question", "")) != "question":  # Files were joined.
                yield row, where
    except csv.Error as error:
        raise PagefaultError(f"{path}, line {start + reader.line_num} has a stray quote: {error}.") from error


def _toml_rows(text: str, path: Path) -> Iterator[tuple[dict[str, str], str]]:
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PagefaultError(f"{path} is not TOML: {error}.") from error
    tables = [table for value in document.values() if isinstance(value, list) for table in value]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise PagefaultError(f"{path} needs [[questions]] tables, each with a `question` and an `answer`.")
    for number, table in enumerate(tables, 1):
        where = f"{path}, question {number}"
        if unknown := [key for key in table if not _column(key)]:
            raise PagefaultError(f"{where} has the key {unknown[0]!r}. The keys are {', '.join(_COLUMNS)}.")
        yield {_column(key) or key: _cell(value, where) for key, value in table.items()}, where


def _cell(value: Any, where: str) -> str:
    match value:
        case bool():
            return "Yes" if value else "No"
        case date():
            return write_day(value)
        case time():
            return f"{value:%H:%M}"
        case list():
            return "; ".join(_cell(each, where) for each in value)
        case dict():
            raise PagefaultError(f"{where} has a table where text belongs.")
    return str(value)
