"""An adapter keeps the wording that it was trained on."""

import pytest
from release.scenes import FIXTURES, SECOND, open_adapter, pinned, prompts

from pagefault.kernel import Kernel, Memory, Profile, Window
from pagefault.kernel.prompt import build_prompt


@pytest.mark.parametrize("version", [1, 2])
def test_every_part_of_a_prompt_is_as_it_was(version):
    assert prompts(version) == pinned("prompts", SECOND)[str(version)]


def test_a_prompt_has_the_tokens_that_it_had(tmp_path):
    chat = open_adapter(FIXTURES / "adapter", tmp_path).format
    found = chat.encode_prompt(build_prompt(Window(prompt_version=1), "What is my gym locker?"))
    assert [found] == pinned("prompts")["nothing remembered"]


@pytest.mark.parametrize(("version", "day"), [(1, "2 March"), (2, "2 March"), (3, "Saturday 2 March")])
def test_the_pager_writes_a_days_header_as_the_version_has_it(version, day):
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("My locker is 12.", source_role="user", source_timestamp="2024-03-02")])
        assert kernel.using(Profile(version)).page("locker?").text == f"[{day} 2024]\nUser: My locker is 12."
