"""The memory commands that move much at once: import, index and forming."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Abort, Argument, Option, confirm

from ..jobs.progress import duration
from ..kernel import Kernel, PagefaultError
from .memory_output import counted, report
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, ModelName, Scope, Yes
from .stores import open_existing, open_kernel
from .terminal import confirm_erasing, note, progress

if TYPE_CHECKING:
    from ..data_prep.imports import DateOrder
    from ..data_prep.imports.files import Progress

Calls = Annotated[int | None, Option(min=1, help="Stop forming after this many model calls.")]
DateOrderName = Annotated[str | None, Option(help="dmy or mdy, for dates such as 01/02/2024.")]

_TIMED_CALLS = 3


def import_path(
    path: Annotated[
        Path, Argument(help="A chat app's export, Markdown or text notes, JSON Lines, or our own export.")
    ],
    date_order: DateOrderName = None,
    with_erased: Annotated[
        bool, Option("--with-erased", help="Also bring back what was imported before, and erased.")
    ] = False,
    form: Annotated[bool, Option("--form", help="Then form details and summaries with a model.")] = False,
    model: ModelName = None,
    calls: Calls = None,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Import a zip, a folder or a file. Importing it again adds nothing."""
    from ..data_prep import imports

    with _bar("Checking") as move:
        surveyed = imports.survey(path, read_date_order(date_order), move)
    with open_kernel(db, scope, embedder) as kernel:
        with _bar("Importing") as move:
            done = imports.load(surveyed, kernel.store, move, with_erased=with_erased)
        _embed(kernel, done.added + done.updated)
        try:
            formed = _form(kernel, sorted(done.sources), model, calls, yes) if form else {}
        except PagefaultError as error:
            raise PagefaultError(f"Added {counted(done.added)}, but forming failed. {error}") from error
    lines = [f"Added {counted(done.added)} to {scope}; {done.known:,} already stored."]
    if done.updated:
        lines.append(f"Updated {counted(done.updated, 'edited paragraph', 'edited paragraphs')}.")
    if done.erased:
        lines.append(f"Erased {counted(len(done.erased))}, as the export logs: {', '.join(done.erased[:10])}")
    lines += [f"Left out {count:,}: {why}" for why, count in done.left_out.items()]
    lines += [
        f"Skipped {count:,}: {why} (first at {done.examples[why]})" for why, count in done.skipped.items()
    ]
    if imports.ERASED.reason in done.skipped:
        lines.append("To import that too, add --with-erased.")
    lines += [f"Ignored {name}: it holds no conversations." for name in surveyed.ignored[:10]]
    lines += [_summary(formed)] if formed else []
    result = vars(done) | {"sources": sorted(done.sources)}
    found = {"formats": sorted(surveyed.formats), "ignored": surveyed.ignored}
    report(result | found | formed, "\n".join(lines), as_json)


def index(
    folder: Annotated[Path, Argument(help="A repository, or a folder of one.")],
    forget: Annotated[bool, Option("--forget", help="Erase the folder's symbols instead.")] = False,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Remember a folder's code, symbol by symbol. Run again, it takes only what changed."""
    from ..tools.code.index import forget_folder, index_folder

    if forget:
        if not yes:
            confirm_erasing(f"the symbols of {folder} from {scope}")
        with open_existing(db, scope) as kernel:
            erased = forget_folder(kernel.store, folder)
        report({"erased": erased}, f"Erased {counted(erased, 'symbol', 'symbols')}.", as_json)
        return
    with open_kernel(db, scope, embedder) as kernel:
        done = index_folder(kernel.store, folder)
        _embed(kernel, done.added)
    lines = [
        f"{counted(done.files, 'file', 'files')}: {counted(done.added, 'symbol', 'symbols')} added, "
        f"{done.unchanged:,} unchanged, {done.erased:,} erased.",
        *(f"Skipped {counted(count, 'file', 'files')}: {why}" for why, count in done.skipped.items()),
    ]
    report(vars(done), "\n".join(lines), as_json)


def form(
    source: Annotated[list[str] | None, Option(help="Only messages from here, such as chatgpt.")] = None,
    model: ModelName = None,
    calls: Calls = None,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Form identity, details and summaries from stored messages, newest first. It resumes if stopped."""
    with open_existing(db, scope, embedder) as kernel:
        formed = _form(kernel, source or None, model, calls, yes)
    report(formed, _summary(formed), as_json)


def read_date_order(name: str | None) -> "DateOrder | None":
    from ..data_prep.imports import DateOrder

    if name not in (None, *DateOrder):
        raise PagefaultError(f"--date-order is dmy or mdy, not {name!r}.")
    return DateOrder(name) if name else None


def _form(
    kernel: Kernel, sources: Sequence[str] | None, name: str | None, calls: int | None, yes: bool
) -> dict[str, int]:
    from ..kernel.forming import tasks as forming

    formed = 0
    if total := len(forming.pending(kernel.store, sources)):
        total = min(total, calls or total)
        note(f"Forming takes at least {counted(total, 'model call', 'model calls')}, newest chats first.")
        if not yes and not _agrees("Load the model and time the first few?"):
            return {"formed": 0, "calls_left": len(forming.pending(kernel.store, sources))}
        from ..inference.models import open_model
        from ..runtime.forming import why_not_forming

        if reason := why_not_forming(model := open_model(name)):
            raise PagefaultError(reason)
        steps = islice(forming.form(kernel.store, model, sources), calls)
        started = time.monotonic()
        formed = sum(len(step) for step in islice(steps, _TIMED_CALLS))
        if (left := total - _TIMED_CALLS) > 0:
            note(f"The rest will take about {duration((time.monotonic() - started) / _TIMED_CALLS * left)}.")
        if left <= 0 or yes or _agrees("Go on? You can stop with Ctrl-C and resume later."):
            with progress("Forming") as move:
                for done, step in enumerate(steps, _TIMED_CALLS + 1):
                    formed += len(step)
                    move(min(1, done / total), counted(formed))
        _embed(kernel, formed)
    return {"formed": formed, "calls_left": len(forming.pending(kernel.store, sources))}


def _summary(formed: dict[str, int]) -> str:
    return f"Formed {counted(formed['formed'])}; {counted(formed['calls_left'], 'call', 'calls')} left."


def _agrees(question: str) -> bool:
    try:
        return confirm(question, default=True, err=True)
    except Abort:
        return False


def _embed(kernel: Kernel, expected: int) -> None:
    """The memories are safe and searchable by now, so a failure here is only a warning."""
    if kernel.embedder is None:
        return
    try:
        with progress("Embedding") as move:
            done = 0
            while filled := kernel.fill_vectors(256):
                done += filled
                move(done / max(done, expected), counted(done))
    except PagefaultError as error:
        note(f"Searchable by keywords only, until this is run again. {error}", "yellow")


@contextmanager
def _bar(title: str) -> Iterator["Progress"]:
    with progress(title) as move:
        yield lambda read, total: move(read / total, f"{read / 1e6:,.1f} of {total / 1e6:,.1f} MB")
