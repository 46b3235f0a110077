import json
from pathlib import Path

import numpy as np
import pytest

from pagefault.inference.embedder import load_embedder
from pagefault.inference.vector_cache import CachedEmbedder
from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.paging.links import shipped_linkers
from pagefault.kernel.paging.ranker import shipped_rankers

# The first 24 numbers of each vector, from transformers 5.27 on PyTorch 2.13: mean-pooled, cut at 128 tokens.
REFERENCE = json.loads(Path(__file__).with_name("e5_reference.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def e5():
    return load_embedder("untuned")


@pytest.mark.parametrize("query", [True, False])
def test_vectors_equal_the_reference_in_a_padded_batch(e5, query):
    cases = [case for case in REFERENCE if case["query"] == query]
    vectors = e5.embed([case["text"] for case in cases], query=query)
    np.testing.assert_allclose(vectors[:, :24], [case["start"] for case in cases], atol=2e-4)


def test_no_texts_empty_text_and_half_an_emoji(e5):
    assert e5.embed([]).shape == (0, 384)
    np.testing.assert_allclose(np.linalg.norm(e5.embed(["", "\ud83d"]), axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("stored_with", ["default", "untuned"], ids=["today's store", "a store of 0.1.0"])
def test_the_kernel_finds_the_default_and_pages_by_meaning(tmp_path, stored_with):
    texts = [
        "The soup needs more salt.",
        "I bought a Volvo.",
        "Our choir sings on Fridays.",
        "It rained a lot.",
    ]
    with Kernel.open(tmp_path / "memory.db", embedder=stored_with) as kernel:
        kernel.add(map(Memory, texts))
    with Kernel.open(tmp_path / "memory.db") as kernel:
        assert kernel.rank("What car do I drive?")[0].content == "I bought a Volvo."


def test_the_shipped_networks_were_fitted_with_the_shipped_lora():
    assert load_embedder().name in shipped_rankers().keys() & shipped_linkers().keys()


def test_a_model_that_is_no_encoder_is_named_and_the_kernel_goes_on(tiny_model):
    with pytest.raises(PagefaultError, match="not a BERT encoder"):
        load_embedder(str(tiny_model))
    with Kernel.open(":memory:", embedder=str(tiny_model)) as kernel:
        assert kernel.add([Memory("I bought a Volvo.")]) == kernel.rank("Volvo")
        assert "not a BERT encoder" in kernel.pager.vectors.problem


def test_the_cache_embeds_each_text_once_for_each_use():
    class Counting:
        name, seen = "counting", ()

        def embed(self, texts, *, query=False):
            self.seen += tuple(texts)
            return np.array([[len(text), query] for text in texts], np.float64)

    inner = Counting()
    assert CachedEmbedder(inner).embed(["bb", "a", "bb"]).tolist() == [[2, 0], [1, 0], [2, 0]]
    assert CachedEmbedder(inner).embed(["a", "ccc"]).tolist() == [[1, 0], [3, 0]]
    assert CachedEmbedder(inner).embed(["a"], query=True).tolist() == [[1, 1]]
    assert inner.seen == ("a", "bb", "ccc", "a")
