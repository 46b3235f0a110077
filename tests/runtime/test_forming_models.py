from pagefault.inference.generation import LocalModel
from pagefault.inference.models import open_model
from pagefault.runtime import forming


def test_a_small_model_is_told_by_its_parameters_even_when_quantized(tiny_model, monkeypatch):
    model = LocalModel.open(tiny_model)
    assert "forms no facts or summaries" in forming.why_not_forming(model)
    monkeypatch.setattr(forming, "LEAST_PARAMETERS", 1000)
    assert (forming.why_not_forming(model), forming.listener(model)) == (None, None)


def test_a_remote_model_is_trusted_but_only_with_what_it_heard(api):
    model = open_model(api.model)
    assert (forming.why_not_forming(model), forming.listener(model)) == (None, api.model)
