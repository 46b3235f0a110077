from pagefault.benchmarks import drift, sizes
from pagefault.inference.generation import LocalModel


def test_sizes_scores_an_adapter_and_its_base_on_the_same_questions(tiny_adapter):
    asked = []
    untuned, tuned = sizes.run([tiny_adapter], 6, None, lambda: asked.append(1)).rows.values()
    assert len(asked) == 12
    assert (untuned[0], untuned[3]) == (0, 0)  # Random weights never decline.
    assert tuned[0] > 0


def test_drift_is_none_for_the_base_model_and_some_for_an_adapter(tiny_model, tiny_adapter):
    asked = drift.messages(3)
    ratios = [
        drift.run(model, asked).rows["all"][-1]
        for model in (LocalModel.open(tiny_model), LocalModel.open(adapter=tiny_adapter))
    ]
    assert ratios[0] == 1
    assert ratios[1] > 1.01
