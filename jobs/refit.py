"""Fitting all of version 2's weights, and writing them where the pager reads them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from ..data_prep.conversation import Conversation
from ..evaluation.trials import mixed_sources
from ..kernel.files import write_text
from ..kernel.paging.linker import shipped_linkers
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Network, Ranker, shipped_rankers
from .fit_linker import fit_linkers
from .fit_network import fit_networks


def refit(conversations: Mapping[str, Sequence[Conversation]], embedder: Embedder | None, out: Path) -> None:
    """Shipped weights that this embedder has no part in are kept."""
    rankers = shipped_rankers() | fit_networks(conversations, embedder)
    linkers = shipped_linkers() | fit_linkers(conversations, embedder, rankers)
    weights = {
        "rankers": {name: asdict(each) for name, each in rankers.items() if isinstance(each, Network)},
        "linkers": {name: asdict(each) for name, each in linkers.items()},
    }
    write_text(out, json.dumps(weights, separators=(",", ":")) + "\n")


def networks_without(
    locomo: Sequence[Conversation], held_out_id: str, embedder: Embedder | None
) -> dict[str, Ranker]:
    """For evaluating on a conversation that the shipped weights were fitted on."""
    kept = [*locomo[:1], *(conversation for conversation in locomo[1:] if conversation.id != held_out_id)]
    return dict(fit_networks(mixed_sources(kept, []), embedder))
