from dataclasses import replace

from standin import letters

from pagefault.benchmarks.turn import run
from pagefault.inference.generation import LocalModel


class Letters:
    name, calls = "letters", 0

    def embed(self, texts, query=False):
        self.calls += 1
        return [letters(text) for text in texts]


def test_a_restored_cache_and_a_reload_compute_less_than_a_cold_turn(tiny_model):
    model, embedder = replace(LocalModel.open(tiny_model), max_tokens=2), Letters()
    # On this clock a token takes the model 1 second, and an embedding takes the kernel 10.
    results = run(model, embedder, 1, lambda: model.decoder.computed + 10 * embedder.calls)
    assert 0 < results["warm"]["tokens"] < results["cold"]["tokens"]
    assert 0 < results["after_fault"]["tokens"] < results["cold"]["tokens"]
    # A cold turn embeds the question to page for it, and then the two messages that it stores.
    assert results["kernel_share"] == 20 / (20 + results["cold"]["tokens"])
    assert results["after_fault_share"] == results["after_fault"]["total"] / (20 + results["cold"]["tokens"])
    assert results["after_fault"]["tokens"] < results["after_fault_uncached"]["tokens"]
    assert 0 < results["first_token_to_full_prefill"] < 1
