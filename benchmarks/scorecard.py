"""How memory does on a person's own chat, in one table, followed by the tables that it is drawn from."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..data_prep.conversation import Conversation
from ..data_prep.people import read_people
from ..data_prep.sgd import read_sgd
from ..inference.vector_cache import CachedEmbedder
from ..kernel import Limits, Model
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from . import everyday, forming, paging_speed, recall
from .tables import Table


def run(
    conversations: Mapping[str, Sequence[Conversation]],
    embedder: Embedder | None,
    count_tokens: CountTokens,
    *,
    model: Model,
    corpora: Path | None,
    sizes: Sequence[int],
    on_step: Callable[[str], None] = lambda step: None,
) -> list[Table]:
    on_step("Paging for the held-out people")
    people = read_people(held_out=True)
    small, large = (everyday.run(people, embedder, count_tokens, each) for each in (everyday.SMALL, Limits()))
    dialogues = read_sgd(corpora / "sgd-train-023.json.gz") if corpora else []
    minds = everyday.changes_of_mind(dialogues, embedder, count_tokens)
    recalls, *more = recall.run(conversations, embedder, count_tokens, ablate=False, on_step=on_step)
    on_step("Forming facts")
    formed = forming.shares(model, corpora)
    uncached = embedder.embedder if isinstance(embedder, CachedEmbedder) else embedder
    speed, *ingestion = paging_speed.run(sizes, uncached, on_step)

    pager = dict(
        zip(recalls.columns, recalls.rows["pager" if embedder else "pager, keywords only"], strict=True)
    )
    figures = {
        **{f"% {name}": small.rows[name][0] for name in (everyday.SHOWN_AS_LATER, everyday.WRONGLY_MARKED)},
        **{f"% recall, {name}": pager[name] for name in ("LoCoMo in 10", "LoCoMo in 30", "Molweni in 10")},
        "memories loaded for LoCoMo in 30": pager[recall.LOADED],
        "% formed facts that are true": formed.true,
        "% stated facts that are kept": formed.kept,
        **{f"ms for a page, messages: {size}": row[0] for size, row in speed.rows.items()},
    }
    summary = Table("Everyday memory", ["measured"], {name: [figure] for name, figure in figures.items()})
    return [summary, small, large, minds, recalls, *more, speed, *ingestion]
