"""How well an adapter's first token tells a question that it should fault on from one that it should answer.

It needs no generation and no threshold, so it is the quick way to compare recipes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from ..data_prep.lessons import SYNTHETIC
from ..kernel import Model
from ..kernel.prompt import Message
from ..kernel.protocol import MARKER
from ..training.metrics import auroc
from ..training.rows import read_rows
from .tables import Table, percent


@dataclass(frozen=True)
class Group:
    source: str
    kind: str
    faults: bool


Drawn = list[tuple[Group, list[Message]]]


def draw(data: Path, limit: int, kinds: Sequence[str] = ()) -> Drawn:
    """Up to `limit` validation prompts of each group, in the file's order, so that they share prefixes."""
    rows = []
    for row in read_rows(data / "valid.jsonl"):
        *prompt, reply = row.messages
        source = "generated" if row.record.get("conversation") == SYNTHETIC else "real"
        rows.append((Group(source, row.kind, reply["content"].startswith(MARKER)), prompt))
    places: dict[Group, list[int]] = defaultdict(list)
    for place, (group, _) in enumerate(rows):
        if group.kind in kinds or not kinds:
            places[group].append(place)
    chosen = (place for each in places.values() for place in Random(0).sample(each, min(limit, len(each))))
    return [rows[place] for place in sorted(chosen)]


def run(model: Model, drawn: Drawn, tick: Callable[[], None] = lambda: None) -> Table:
    found: dict[Group, list[float]] = defaultdict(list)
    for group, prompt in drawn:
        found[group].append(model.reply(prompt).fault_probability or 0.0)
        tick()
    rows: dict[str, list[float | None]] = {}
    for group, values in found.items():
        answers = found.get(Group(group.source, "answer", faults=False))
        rows[f"{group.source}, {group.kind}{' (fault)' * group.faults}"] = [
            len(values),
            percent([value >= 0.5 for value in values]),
            round(auroc(values, answers), 3) if group.faults and answers else None,
        ]
    columns = ["rows", "% that fault at 0.5", "AUROC against answers"]
    return Table("The first token on validation rows", columns, dict(sorted(rows.items())))
