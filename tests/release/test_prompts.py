"""A version 1 adapter gets version 1 prompts, token for token."""

from release.scenes import FIXTURES, open_adapter, pinned, prompts


def test_every_part_of_a_prompt_is_as_it_was(tmp_path):
    model = open_adapter(FIXTURES, tmp_path)
    found, released = prompts(model), pinned("prompts")
    for scene, rounds in released.items():  # As text first, for a failure that can be read.
        assert list(map(model.format.decode, found[scene])) == list(map(model.format.decode, rounds))
    assert found == released
