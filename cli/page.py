"""`pagefault page` and `pagefault embed`, which need no language model."""

from datetime import date
from typing import Annotated, Any

from typer import Argument, Option

from ..kernel import Hit, Limits, PagefaultError
from ..kernel.text.encoding import printable
from ..kernel.window import line
from .memory_output import counted
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, Scope, unless_none
from .stores import open_existing
from .terminal import note, notes, out, print_json

_SIGNALS_SHOWN = 4


def page(
    question: Annotated[str, Argument(help="What to load memories for.")],
    explain: Annotated[bool, Option("--explain", help="Say why each memory is in the window.")] = False,
    limit: Annotated[int, Option(min=0, help="The most memories to load.")] = Limits.memories,
    budget: Annotated[int, Option(min=0, help="The most tokens, by a cautious estimate.")] = Limits.tokens,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Show the memories that a question would load."""
    with open_existing(db, scope, embedder) as kernel:
        window, hits = kernel.explain(question, limit, budget, today=date.today())
    if as_json:
        memories = [memory.to_dict() for memory in window.memories]
        report: dict[str, Any] = {"text": window.text, "tokens": window.tokens, "memories": memories}
        if explain:
            report["explanation"] = [
                {"id": hit.memory.id, "reason": hit.reason, "score": hit.score, "signals": hit.signals}
                for hit in hits
            ]
        print_json(report)
        return
    if window.text:
        print(printable(window.text))
    note(f"{counted(len(window.memories))}, about {window.tokens:,} of {budget:,} tokens.")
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


def _why(hit: Hit) -> str:
    if hit.score is None:
        return hit.reason
    strongest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))[:_SIGNALS_SHOWN]
    parts = [f"{name} {value:+.1f}" for name, value in strongest if abs(value) >= 0.05]
    return ", ".join([f"score {hit.score:.1f}", *parts])
