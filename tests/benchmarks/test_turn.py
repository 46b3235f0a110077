import time
from dataclasses import replace

from standin import letters

from pagefault.benchmarks.turn import run
from pagefault.inference.generation import LocalModel


class Letters:
    name = "letters"

    def embed(self, texts, query=False):
        return [letters(text) for text in texts]


def test_a_restored_cache_and_a_reload_compute_less_than_a_cold_turn(tiny_model):
    results = run(replace(LocalModel.open(tiny_model), max_tokens=2), Letters(), 2, time.process_time)
    assert 0 < results["warm"]["tokens"] < results["cold"]["tokens"]
    assert 0 < results["after_fault"]["tokens"] < results["cold"]["tokens"]
    assert 0 < results["kernel_share"] < 1
