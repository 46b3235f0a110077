import shutil
from dataclasses import replace

import pytest

from pagefault.inference import registry
from pagefault.inference.adapters import MANIFEST, read_manifest, write_manifest
from pagefault.kernel import PagefaultError


@pytest.fixture
def offer(tiny_adapter, tmp_path):
    def offer(name, **changes):
        shutil.copytree(tiny_adapter, tmp_path / name)
        write_manifest(tmp_path / name, replace(read_manifest(tiny_adapter), **changes))
        registry.offer(tmp_path / name)
        return registry.default_adapter().name

    return offer


def test_the_demo_never_replaces_a_real_adapter(offer):
    assert offer("demo", train_conversations=[]) == "demo"
    assert offer("real") == "real"
    assert offer("demo-2", train_conversations=[]) == "real"
    assert offer("later") == "later"


def test_on_the_same_validation_questions_only_a_better_adapter_takes_over(offer, tmp_path):
    assert offer("first", validation={"questions": "q", "score": 0.5}) == "first"
    assert offer("worse", validation={"questions": "q", "score": 0.4}) == "first"
    assert offer("better", validation={"questions": "q", "score": 0.6}) == "better"
    assert "40.0% against 50.0%" in registry.read_registry().verdicts[str(tmp_path / "worse")]
    registry.use(tmp_path / "first")
    assert registry.default_adapter() == tmp_path / "first"


def test_a_deleted_default_is_reported_and_then_replaced(offer, tmp_path):
    offer("gone")
    (tmp_path / "gone" / MANIFEST).unlink()
    with pytest.raises(PagefaultError, match="is gone"):
        registry.default_adapter()
    assert offer("next") == "next"


def test_verdicts_follow_the_present_default(offer, tmp_path):
    offer("first", validation={"questions": "q", "score": 0.5})
    offer("better", validation={"questions": "q", "score": 0.6})
    assert registry.current_verdicts()[tmp_path / "first"].startswith("not the default: 50.0% against 60.0%")
    offer("other", validation={"questions": "r", "score": 0.1})
    verdicts = registry.current_verdicts()
    assert [folder.name for folder, said in verdicts.items() if said.startswith("now")] == ["other"]
