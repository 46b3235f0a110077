"""How the pager does on what it was not fitted on, in one table, followed by those it is drawn from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..data_prep.people import read_people
from ..data_prep.sgd import read_sgd
from ..evaluation.trials import Sources
from ..inference.vector_cache import CachedEmbedder
from ..kernel import Limits
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from . import everyday, paging_speed, recall
from .tables import Table

SIZES = (100_000,)
_MESSY_WINDOW = Limits(memories=8)


def run(
    conversations: Sources,
    embedder: Embedder | None,
    count_tokens: CountTokens,
    *,
    corpora: Path | None,
    sizes: Sequence[int] = SIZES,
    on_step: Callable[[str], None] = lambda step: None,
) -> list[Table]:
    on_step("Paging for the held-out people")
    people = read_people("held_out")
    tidy = everyday.run([each for each in people if not each.messy], embedder, count_tokens)
    messy = everyday.run([each for each in people if each.messy], embedder, count_tokens, _MESSY_WINDOW)
    dialogues = read_sgd(corpora / "sgd-train-023.json.gz") if corpora else []
    minds = everyday.changes_of_mind(dialogues, embedder, count_tokens)
    recalls, *more = recall.run(conversations, embedder, count_tokens, on_step=on_step)
    uncached = embedder.embedder if isinstance(embedder, CachedEmbedder) else embedder
    speed, *ingestion = paging_speed.run(sizes, uncached, on_step)

    pager = dict(
        zip(recalls.columns, recalls.rows["pager" if embedder else "pager, keywords only"], strict=True)
    )
    measures = everyday.BEST_HIT, everyday.ALL_EVIDENCE, everyday.SHOWN_AS_LATER, everyday.WRONGLY_MARKED
    figures = {
        **{
            f"% {name}, {whose}": table.rows[name][0]
            for whose, table in (("tidy people", tidy), ("messy people", messy))
            for name in measures
            if name in table.rows
        },
        **{f"% {name}, Schema-Guided Dialogue": row[0] for name, row in minds.rows.items()},
        **{f"% recall, {name}": pager[name] for name in ("LoCoMo in 10", "LoCoMo in 30", "Molweni in 10")},
        **{f"ms for a page, messages: {size}": row[0] for size, row in speed.rows.items()},
    }
    summary = Table("The pager", ["measured"], {name: [figure] for name, figure in figures.items()})
    return [summary, tidy, messy, minds, recalls, *more, speed, *ingestion]
