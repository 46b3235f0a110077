"""A scope's own adapters in the terminal: the morning report, going back, and dropping one."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..kernel import PagefaultError
from ..kernel.store import Store
from ..kernel.store.tunes import Tunes, trained_on_erased
from ..kernel.text.encoding import printable
from .job_output import reporting
from .options import DEFAULT_SCOPE, AsJson, Db, Scope
from .stores import store_path
from .terminal import note, out, print_json

_FIGURES = {
    "own": "right, of your latest questions",
    "answered": "right, of those that have an answer",
    "general": "right, of other people's",
    "recalled": "your facts given with nothing loaded",
}
_DECLINED, _WITHHELD = "(declines)", "(declines, as the answer was not loaded)"


def tune_mine(db: Db, scope: str, adapter: str | None, as_json: bool, **options: Any) -> None:
    from ..inference.registry import pick_adapter
    from ..jobs.personal import PersonalTuning

    if not (path := store_path(db)).exists():
        raise PagefaultError(f"There is no store at {path} yet. Chat first, or import your history.")
    if not (general := pick_adapter(adapter, None)):
        raise PagefaultError(
            "There is no adapter to go on from. Run `pagefault tune`, or name one with --adapter."
        )
    with reporting() as report:
        results = PersonalTuning(path, scope, general, **options).run(report)
    print_json(results) if as_json else _show_report(results)


def mine(
    use: Annotated[
        int | None, Option(min=0, help="Use this one. 0 goes back to the general adapter.")
    ] = None,
    drop: Annotated[int | None, Option(min=1, help="Delete this one.")] = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    as_json: AsJson = False,
) -> None:
    """The adapters that `tune --mine` made for a scope."""
    tunes = Tunes(store_path(db), scope)
    if drop:
        tunes.drop(drop)
    if use is not None:
        tunes.use(use or None)
    rows: list[dict[str, Any]] = [
        {"number": each.number, "in_use": each == tunes.in_use(), "tuned_from": each.general}
        | {"finished": each.finished, **each.figures}
        for each in tunes.adapters()
    ]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        before, after, asked = row["own"]
        mark = "*" if row["in_use"] else " "
        score = f"{after} of your {asked} questions right ({before} before the tune)"
        line = f"{mark} {row['number']}  {row['finished'][:10]}  {score}  in place of {row['tuned_from']}"
        out.print(printable(line))
    if not rows:
        note("None yet. `pagefault tune --mine` makes one.")


def name_adapters(store: Store, ids: Collection[str] | None = None) -> list[str]:
    """After the erasure of `ids`."""
    adapters = trained_on_erased(store, ids)
    for each in adapters:
        command = f"pagefault adapters mine --drop {each.number} --db {store.path} --scope {store.scope}"
        note(
            f"Personal adapter {each.number} was trained on what is now erased. To drop it: {command}",
            "yellow",
        )
    return [str(each.folder) for each in adapters]


def _show_report(results: dict[str, Any]) -> None:
    from rich.table import Table

    changed = [row for row in results["questions"] if row["was_right"] != row["is_right"]]
    questions, figures = (
        Table("your question", "should be", "before", "after"),
        Table("", "before", "after", "of"),
    )
    for row in changed:
        cells = row | {"answer": row["answer"] or _WITHHELD}
        questions.add_row(
            *(printable(cells[key] or _DECLINED) for key in ("question", "answer", "before", "after"))
        )
    for key, label in _FIGURES.items():
        figures.add_row(label, *map(str, results["figures"][key]))
    out.print(*([questions] if changed else []), figures)
    number = Path(results["adapter"]).name
    if results["figures"]["wins"]:
        note(f"Chat now uses personal adapter {number}. `pagefault adapters mine --use 0` goes back.")
    else:
        note(f"It did not win, so nothing changes. To use it anyway: pagefault adapters mine --use {number}")
