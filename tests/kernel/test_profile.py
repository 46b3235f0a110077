import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Limits, Memory, PagefaultError, Profile
from pagefault.kernel.prompt import DEFAULT_VERSION, FORMATS, INSTRUCTIONS, PromptFormat


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(Memory(f"Locker {n} holds towel {n}.", source_role="user") for n in range(9))
        yield kernel


def model_with(**attributes):
    model = Scripted("Yes.", "Yes.")
    vars(model).update(attributes)
    return model


def test_ask_follows_the_models_own_limits_and_tokens(kernel):
    model = model_with(
        profile=Profile(limits=Limits(memories=3), count_tokens=lambda text: len(text.split()))
    )
    window = kernel.ask("Which locker?", model).window
    assert (len(window.memories), window.tokens) == (3, len(window.text.split()))
    assert len(kernel.ask("Which locker?", model, limits=Limits(memories=5)).window.memories) == 5
    assert kernel.page("Which locker?", 3).tokens > window.tokens  # The kernel keeps its own counter.


def test_two_prompt_versions_run_side_by_side(kernel, monkeypatch):
    monkeypatch.setitem(FORMATS, 99, PromptFormat("Be brief."))
    old, new = (model_with(profile=Profile(version)) for version in (1, 99))
    for model in (old, new, old, new):
        kernel.ask("Which locker?", model)
    assert [prompt[0]["content"].split("\n")[0] for prompt in old.prompts] == [INSTRUCTIONS] * 2
    assert [prompt[0]["content"].split("\n")[0] for prompt in new.prompts] == ["Be brief."] * 2


def test_a_model_with_no_profile_gets_the_default_prompt(kernel):
    window = kernel.ask("Which locker?", model_with(), limits=Limits(memories=2)).window
    assert (window.prompt_version, len(window.memories)) == (DEFAULT_VERSION, 2)


def test_an_unknown_version_is_refused():
    with pytest.raises(PagefaultError, match="no prompt version 77"):
        Profile(77)
