"""What the routes return, for the OpenAPI document. Tests hold the routes to it."""

from typing import Any, Literal

from pydantic import Field

from ..kernel import Limits, Memory
from ..kernel.store.audit import Entry
from ..kernel.store.feedback import Verdict
from ..runtime.events import Offer
from ..runtime.settings import Privacy, Strict

Responses = dict[int | str, dict[str, Any]]


def returns(body: type) -> Responses:
    return {200: {"model": body}}


def as_openai(name: str) -> Responses:
    description = f"OpenAI's {name} object, or with `stream` its server-sent events."
    return {200: {"description": description, "content": {"text/event-stream": {}}}}


class Problem(Strict):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None = Field(description="The field at fault.")
    code: str | None


class Failure(Strict):
    error: Problem


FAILURES: Responses = {status: {"model": Failure, "description": "An error."} for status in ("4XX", "5XX")}


class Inspected(Strict):
    memory: Memory
    history: list[Memory] = Field(description="Every version, oldest first.")
    sources: list[Memory]


class Ranked(Strict):
    memories: list[Memory]
    by: Literal["meaning", "keywords", "nothing"]
    why: str | None = Field(description="Why it is not by meaning.")


class Listed(Strict):
    memories: list[Memory]
    total: int = Field(description="On all pages.")


class Topic(Strict):
    topic: str
    count: int


class Pins(Strict):
    identity: list[Memory] = Field(description="Identity and pinned memories.")
    left_out: list[str] = Field(description="The ids of those that the selected model has no room for.")


class Browsed(Pins):
    topics: list[Topic]
    counts: dict[str, int] = Field(description="Current memories, by type.")
    memories: list[Memory]


class Digest(Strict):
    since: str
    learned: list[Memory]
    changed: list[Memory]
    summaries: list[Memory]


class Revision(Strict):
    revision: int = Field(description="With each memory that is added, corrected or erased.")
    erasures: int = Field(description="With each erasure.")


class Erased(Strict):
    erased: int


class Deleted(Strict):
    erased: int = 0
    ids: list[str] = Field(default=[])
    still_said_in: list[str] = Field(default=[], description="The ids of other memories that hold the text.")
    adapters: list[int] = Field(default=[], description="Personal ones that were trained on what is erased.")
    would_erase: list[Memory] = Field(default=[], description="With `dry_run`, in place of the others.")


class OpenOffer(Strict):
    offer: Offer | None = Field(description="Null if it is no longer open.")


class Audit(Strict):
    entries: list[Entry]


class Imported(Strict):
    added: int
    known: int = Field(description="Stored already.")
    updated: int = Field(description="Edited paragraphs of a note, which became new versions.")
    left_out: dict[str, int] = Field(
        description="What is never imported, such as system messages, by reason."
    )
    skipped: dict[str, int] = Field(description="Text that was not stored, by reason.")
    erased_before: int = Field(description="Of `skipped`, what `with_erased` would bring back.")


class ImportProgress(Strict):
    stage: Literal["checking", "storing"] | None = Field(description="Null if no file is being read.")
    share: float | None


class Timeline(Strict):
    messages: list[Memory]
    next: str | None


class TracedFault(Strict):
    topic: str
    memories: list[Memory] = Field(description="Its reload.")


class ReplyTrace(Strict):
    memories: list[Memory] = Field(description="The first page.")
    faults: list[TracedFault]
    recent: list[Memory]
    prompts: list[list[dict[str, Any]]] | None = Field(description="The model's messages, at each attempt.")
    limits: Limits | None
    threshold: float | None


class Marked(Strict):
    verdict: Verdict
    memory: Memory | None = Field(description="What a correction became.")


class OwnAdapter(Strict):
    number: int
    finished: str
    figures: dict[str, Any] = Field(description="Counts before, after, and in all.")
    tuned_from: str = Field(description="The general adapter.")
    usable: bool = Field(description="Whether that one is selected, so that this can stand in for it.")
    in_use: bool = Field(description="Whether it answers the next turn.")
    trained_on_erased: bool


class Training(Strict):
    running: bool
    problem: str | None = Field(description="Why the last tune failed.")
    adapters: list[OwnAdapter]
    status: dict[str, Any] | None = Field(description="Its `stage`, the `fraction` of that, and `details`.")
    curve: list[tuple[float, float]] = Field(description="Steps and losses.")
    report: dict[str, Any] | None = Field(description="Its `figures`, and the `questions` behind them.")


class Cancellation(Strict):
    cancelled: int


class Allowed(Strict):
    allow: bool


class Loaded(Strict):
    model: str
    adapter: str | None


class Selected(Loaded):
    remote: bool
    sends_to: str | None = Field(description="The host, if it is another machine.")


class Offered(Selected):
    threshold: float | None
    leak_rate: float | None = Field(description="The share of near misses that it answered.")
    validation: dict[str, Any]
    report: bool


class Status(Strict):
    version: str
    scope: str
    activity: Literal["idle", "working", "forming"]
    turns: int = Field(description="Waiting or running.")
    training: bool
    privacy: Privacy
    selected: Selected | None
    personal: int | None = Field(description="The personal adapter that stands in for the selected one.")
    loaded: Loaded | None
    kv_tokens: int
    not_forming: str | None = Field(description="Why the loaded model forms nothing.")
    problem: str | None


class Users(Strict):
    users: list[str]


class ModelName(Strict):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class Models(Strict):
    object: Literal["list"]
    data: list[ModelName]
    choices: list[Offered]


class Checked(Strict):
    model: str


class Cached(Strict):
    tokens: int
