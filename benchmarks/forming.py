"""How many of the facts that a model forms are true, and how many of those stated it keeps."""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

from ..kernel import Memory, Model, PagefaultError
from ..kernel.forming.tasks import CHAT, form
from ..kernel.store import Store
from .tables import Table, percent


@dataclass(frozen=True)
class Labelled:
    """A message. `forming.toml` explains the labels."""

    text: str
    facts: Sequence[str] = ()
    also: Sequence[str] = ()
    ends: Sequence[str] = ()


@dataclass(frozen=True)
class Formed:
    message: Labelled
    facts: list[str]
    replaced: list[str]


def load_chats(split: str = "test") -> list[list[Labelled]]:
    splits = tomllib.loads((files(__package__) / "forming.toml").read_text("utf-8"))
    if split not in splits:
        raise PagefaultError(f"The splits are {' and '.join(splits)}, not {split!r}.")
    return [[Labelled(**each) for each in chat["messages"]] for chat in splits[split]]


def run(
    model: Model, chats: Sequence[Sequence[Labelled]], tick: Callable[[], None] = lambda: None
) -> list[Table]:
    """The figures, and then every fact that was formed or missed, so that the scoring can be checked."""
    results = []
    for chat in chats:
        for result in form_chat(model, chat):
            results.append(result)
            tick()
    true: dict[str, bool] = {}
    kept: dict[str, bool] = {}
    followed: dict[str, bool] = {}
    rightly: dict[str, bool] = {}
    for each in results:
        said, old = each.message, [fact for fact in each.replaced if fact not in each.facts]
        true |= {f"{said.text} → {fact}": meets([fact], [*said.facts, *said.also]) for fact in each.facts}
        kept |= {f"{said.text} → {label}": meets(each.facts, [label]) for label in said.facts}
        followed |= {said.text: meets(old, said.ends)} if said.ends else {}
        rightly |= {f"{said.text} → {fact}": meets([fact], said.ends) for fact in old}
    checks = {
        "formed facts that are true": true,
        "stated facts that are kept": kept,
        "changes that replace the old fact": followed,
        "replaced facts that had changed": rightly,
    }
    rows: dict[str, list[float | None]] = {
        name: [len(held), sum(held.values()), percent([*map(float, held.values())])]
        for name, held in checks.items()
    }
    return [
        Table(f"Forming from {len(results)} made-up, model-labelled messages", ["of", "right", "%"], rows),
        *(
            Table(name.capitalize(), ["right"], {case: [int(right)] for case, right in held.items()})
            for name, held in checks.items()
        ),
    ]


def form_chat(model: Model, chat: Sequence[Labelled]) -> Iterator[Formed]:
    """As after each turn of one session, in a store that holds nothing else."""
    with Store(":memory:") as store:
        for message in chat:
            store.put(Memory(message.text, source=CHAT, source_role="user", session_id="open"))
            facts = [fact for step in form(store, model, open_session="open") for fact in step]
            replaced = [store.history(each.id)[-2].content for each in facts if each.supersedes]
            yield Formed(message, [each.content for each in facts], replaced)


def meets(facts: Sequence[str], labels: Sequence[str]) -> bool:
    return any(
        all(re.search(pattern, fact, re.IGNORECASE) for pattern in label.split())
        for fact in facts
        for label in labels
    )
