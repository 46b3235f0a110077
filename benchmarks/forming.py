"""How many of the facts that a model forms are true, and how many of those stated it keeps."""

import gzip
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from ..data_prep import topical_chat
from ..kernel import Memory, Model, PagefaultError
from ..kernel.forming.notes import parse_facts
from ..kernel.forming.tasks import CHAT, form
from ..kernel.store import Store
from .tables import Table, percent

WRITTEN = "written for this test"
CORPORA = {"PersonaChat": "personachat-valid.txt.gz", "Topical-Chat": topical_chat.FILE}
COLUMNS = ["messages", "formed", "true", "% true", "stated", "kept", "% kept"]


@dataclass(frozen=True)
class Label:
    value: str  # One word of it.
    attributes: frozenset[str]

    def is_met_by(self, fact: str, message: str) -> bool:
        """The fact holds the value, and either quotes the message or gives an attribute that fits."""
        attribute, colon, value = fact.partition(": ")
        if not colon:
            return self.value in _words(fact) and " ".join(_words(fact)) in " ".join(_words(message))
        named = {word.removesuffix("s") for word in _words(attribute)}
        return self.value in _words(value) and any(
            each.removesuffix("s") in named for each in self.attributes
        )


@dataclass(frozen=True)
class Case:
    corpus: str
    text: str
    facts: list[Label]  # Lasting facts that the writer states of themselves.
    also: list[Label]  # What else is true of them.


class Shares(NamedTuple):
    true: float | None  # Percent of the facts formed. None if there were none.
    kept: float | None  # Percent of the facts stated.


def load_cases(split: str = "test", data: Path | None = None) -> list[Case]:
    """Without `data`, the folder that holds `CORPORA`, people's messages are left out."""
    splits = tomllib.loads((files(__package__) / "forming.toml").read_text("utf-8"))
    if split not in splits:
        raise PagefaultError(f"The splits are {' and '.join(splits)}, not {split!r}.")
    corpora = {name: _messages(data / file) for name, file in CORPORA.items()} if data else {}
    return [_case(each, corpora) for each in splits[split] if "text" in each or corpora]


def shares(model: Model, data: Path | None = None, split: str = "test") -> Shares:
    row = dict(zip(COLUMNS, run(model, data, split).rows["all"], strict=True))
    return Shares(row["% true"], row["% kept"])


def run(
    model: Model, data: Path | None = None, split: str = "test", tick: Callable[[], None] = lambda: None
) -> Table:
    results = []
    for case in load_cases(split, data):
        results.append((case, facts_formed(model, case.text)))
        tick()
    groups = {case.corpus: [each for each in results if each[0].corpus == case.corpus] for case, _ in results}
    groups |= {
        "all": results,
        "all, with no model": [(case, facts_allowed(case.text)) for case, _ in results],
    }
    rows = {name: _score(group) for name, group in groups.items()}
    return Table(f"Facts formed from the {split} messages, against model-labelled facts", COLUMNS, rows)


def facts_formed(model: Model, text: str) -> list[str]:
    """As after a turn of chat, in a store that holds nothing else."""
    with Store(":memory:") as store:
        store.put(Memory(text, source=CHAT, source_role="user", session_id="open"))
        return [
            memory.content
            for step in form(store, model, open_session="open")
            for memory in step
            if memory.type != "summary"
        ]


def facts_allowed(text: str) -> list[str]:
    """What the kernel's checks let through when every word is proposed, under every label."""
    lines = (f"identity | home name employer | {word}" for word in _words(text))
    return [fact.text for fact in parse_facts("\n".join(lines), text)]


def is_true(fact: str, case: Case) -> bool:
    return any(label.is_met_by(fact, case.text) for label in (*case.facts, *case.also))


def _score(results: Sequence[tuple[Case, list[str]]]) -> list[float | None]:
    true = [float(is_true(fact, case)) for case, formed in results for fact in formed]
    kept = [
        float(any(label.is_met_by(fact, case.text) for fact in formed))
        for case, formed in results
        for label in case.facts
    ]
    return [len(results), len(true), int(sum(true)), percent(true), len(kept), int(sum(kept)), percent(kept)]


def _case(record: Mapping[str, Any], corpora: Mapping[str, Sequence[str]]) -> Case:
    corpus = record.get("corpus", WRITTEN)
    text = record["text"] if corpus == WRITTEN else corpora[corpus][record["position"]]

    def label(entry: str) -> Label:
        value, _, attributes = entry.partition(":")
        return Label(value if corpus == WRITTEN else _words(text)[int(value)], frozenset(attributes.split()))

    return Case(corpus, text, *([*map(label, record.get(key, ()))] for key in ("facts", "also")))


def _messages(path: Path) -> list[str]:
    if not path.is_file():
        raise PagefaultError(f"There is no {path.name} in {path.parent}.")
    if path.name == topical_chat.FILE:
        return [message for chat in topical_chat.read_topical_chat(path) for message in chat]
    text = gzip.decompress(path.read_bytes()).decode()
    lines = (line.partition(" ")[2] for line in text.splitlines())
    return [message for line in lines if "\t" in line for message in line.split("\t")[:2]]


def _words(text: str) -> list[str]:
    """Plainer than the kernel's, so that a fault there cannot hide here."""
    return re.findall(r"[^\W_]+", text.lower())
