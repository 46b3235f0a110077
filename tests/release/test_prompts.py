"""A version 1 adapter gets version 1 prompts, token for token."""

from import_rules import ROOT
from release.scenes import FIXTURES, open_adapter, pinned, prompt_digests, prompts

from pagefault.data_prep.locomo import read_locomo
from pagefault.inference.generation import LocalModel


def test_every_part_of_a_prompt_is_as_it_was(tmp_path):
    model = open_adapter(FIXTURES, tmp_path)
    found, released = prompts(model), pinned("prompts")
    for scene, rounds in released.items():  # As text first, for a failure that can be read.
        assert list(map(model.format.decode, found[scene])) == list(map(model.format.decode, rounds))
    assert found == released


def test_the_reference_adapter_sees_what_it_saw_on_conversation_0(locomo_path):
    model = LocalModel.open(adapter=ROOT / "adapters/reference-v1")
    assert prompt_digests(model, read_locomo(locomo_path)[0]) == pinned("conv0")
