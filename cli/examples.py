"""`pagefault examples`: a look at what `prepare` wrote."""

from collections import defaultdict
from pathlib import Path
from random import Random
from textwrap import indent
from typing import Annotated, Any

from typer import Argument, Option

from ..kernel import PagefaultError
from ..kernel.files import parse_json, read_text
from .options import AsJson
from .prepare import DEFAULT_DATA
from .terminal import out, print_json

_LAST_LINES = 8  # Of a prompt, unless it is shown whole.


def examples(
    data: Annotated[Path, Argument(help="A folder that `prepare` wrote.")] = DEFAULT_DATA,
    kind: Annotated[list[str] | None, Option(help="Only this kind. Repeat it.")] = None,
    count: Annotated[int, Option(min=1, help="How many of each kind.")] = 1,
    whole: Annotated[bool, Option("--whole", help="Show all of each prompt, and not only its end.")] = False,
    seed: Annotated[int, Option(help="Another number draws other examples.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Show some training examples of each kind."""
    by_kind = _read(data)
    if unknown := sorted(set(kind or ()) - set(by_kind)):
        raise PagefaultError(f"{data} has no {unknown[0]!r} examples. It has {', '.join(sorted(by_kind))}.")
    drawn = {
        name: Random(seed).sample(rows, min(count, len(rows)))
        for name, rows in sorted(by_kind.items())
        if name in (kind or by_kind)
    }
    if as_json:
        print_json(drawn)
        return
    for name, rows in drawn.items():
        for row in rows:
            out.rule(f"{name}: one of {len(by_kind[name]):,}", align="left")
            _show(row, whole)


def _read(data: Path) -> dict[str, list[dict[str, Any]]]:
    from ..training.rows import read_rows

    if not (train := data / "train.jsonl").is_file():
        raise PagefaultError(f"There is no {train}. `pagefault prepare` writes it.")
    by_kind = defaultdict(list)
    for row in read_rows(train):
        messages = row.messages or [{"role": "assistant", "content": row.record["text"]}]
        by_kind[row.kind].append(row.record | {"messages": messages})
    if (unwritten := data / "open.jsonl").is_file():
        for number, line in enumerate(read_text(unwritten).splitlines(), 1):
            if line.strip():
                by_kind["general"].append(parse_json(line, f"{unwritten}, line {number}"))
    return by_kind


def _show(row: dict[str, Any], whole: bool) -> None:
    prompt = list(row["messages"])
    written = prompt.pop()["content"] if prompt[-1]["role"] == "assistant" else None
    lines = [line for each in prompt for line in f"{each['role']}: {each['content']}".splitlines() if line]
    if not whole and len(lines) > _LAST_LINES:
        lines = ["…", *lines[-_LAST_LINES:]]
    out.print(indent("\n".join(lines), "  "), style="dim", soft_wrap=True)
    own = " (or the base model's own reply, if that is right)" if "evidence" in row else ""
    out.print(f"→ {written}{own}" if written else "→ the base model's own reply", soft_wrap=True)
