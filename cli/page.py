"""`pagefault page` and `pagefault embed`, which load no language model."""

from datetime import date
from textwrap import indent
from typing import Annotated, Any

from typer import Argument, Option

from ..kernel import Hit, PagefaultError, Profile
from ..kernel.text.encoding import printable
from ..kernel.window import line
from .chat_output import describe_threshold
from .memory_output import counted
from .options import (
    DEFAULT_EMBEDDER,
    DEFAULT_SCOPE,
    Adapter,
    AsJson,
    Db,
    Embedder,
    ModelName,
    Scope,
    unless_none,
)
from .stores import open_existing, store_path
from .terminal import note, notes, out, print_json

_SIGNALS_SHOWN = 4


def page(
    question: Annotated[str, Argument(help="What to load memories for.")],
    explain: Annotated[bool, Option("--explain", help="Say why each memory is in the window.")] = False,
    limit: Annotated[int | None, Option(min=0, help="The most memories. Default: the model's.")] = None,
    budget: Annotated[int | None, Option(min=0, help="The most tokens. Default: the model's.")] = None,
    model: ModelName = None,
    adapter: Adapter = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Show the window that a question would be asked on."""
    profile = _profile(model, adapter, db, scope)
    limit = profile.limits.memories if limit is None else limit
    budget = profile.limits.tokens if budget is None else budget
    with open_existing(db, scope, embedder) as kernel:
        window, hits = kernel.using(profile).explain(question, limit, budget, today=date.today())
    if as_json:
        memories = [memory.to_dict() for memory in window.memories]
        report: dict[str, Any] = {"text": window.text, "tokens": window.tokens, "memories": memories}
        report |= {"highlight": window.highlight, "threshold": profile.threshold}
        if explain:
            report["explanation"] = [
                {"id": hit.memory.id, "reason": hit.reason, "score": hit.score, "signals": hit.signals}
                for hit in hits
            ]
        print_json(report)
        return
    if window.text:
        print(printable(window.text))
    if window.highlight:
        print(f"\n{indent(printable(window.highlight), '> ')}")
    note(f"{len(window.memories)} of at most {counted(limit)}, {window.tokens:,} of {budget:,} tokens.")
    note(describe_threshold(profile.threshold))
    for place, hit in enumerate(hits if explain else (), 1):
        out.print(f"\n{place}. {printable(line(hit.memory)[:400])}", no_wrap=True, overflow="ellipsis")
        out.print(printable(f"   {hit.memory.id}: {_why(hit)}"), style="dim", soft_wrap=True)


def embed(db: Db = None, scope: Scope = DEFAULT_SCOPE, embedder: Embedder = DEFAULT_EMBEDDER) -> None:
    """Give every memory a vector from this embedder, and delete those of any other."""
    if not unless_none(embedder):
        raise PagefaultError("Name an embedder to make the vectors with.")
    with open_existing(db, scope, embedder) as kernel, notes.status("Embedding") as status:
        done = 0
        while filled := kernel.fill_vectors(256):
            done += filled
            status.update(f"Embedding: {counted(done)} so far")
        done += kernel.fill_vectors()
    note(f"Embedded {counted(done)}.")


def _profile(model: str | None, adapter: str | None, db: Db, scope: str) -> Profile:
    from ..inference.profiles import with_tokenizer
    from ..runtime.models import choose, personalised, profile_for

    choice = personalised(choose(model, adapter), store_path(db), scope)
    return with_tokenizer(profile_for(choice), choice.model)


def _why(hit: Hit) -> str:
    if hit.score is None:
        return hit.reason
    strongest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))[:_SIGNALS_SHOWN]
    parts = [f"{name} {value:+.1f}" for name, value in strongest if abs(value) >= 0.05]
    return ", ".join([f"score {hit.score:.1f}", *parts])
