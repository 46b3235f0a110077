"""The usual ways to rank: BM25, nearest vectors, and the two fused."""

from collections import defaultdict

import numpy as np

from ..kernel import Kernel, Memory

_DEPTH = 100
_FUSION = 60  # The customary constant of reciprocal rank fusion.


def baselines(kernel: Kernel, question: str) -> dict[str, list[Memory]]:
    """On the kernel's own index and vectors, so that only the ranking differs."""
    ranked = {"BM25": kernel.store.index.search(question, _DEPTH)}
    if vectors := kernel.pager.vectors:
        seqs, vector = kernel.pager.catalog.view(()).seqs, vectors.embed_question(" ".join(question.split()))
        matrix = vectors.matrix(seqs)
        assert vector is not None and matrix is not None
        ranked["dense"] = seqs[np.argsort(-matrix.similarity(vector))[:_DEPTH]].tolist()
        fused: dict[int, float] = defaultdict(float)
        for found in ranked.values():
            for rank, seq in enumerate(found, 1):
                fused[seq] += 1 / (_FUSION + rank)
        ranked["hybrid"] = sorted(fused, key=lambda seq: -fused[seq])[:_DEPTH]
    memories = kernel.store.fetch({seq for found in ranked.values() for seq in found})
    return {name: [memories[seq] for seq in found] for name, found in ranked.items()}
