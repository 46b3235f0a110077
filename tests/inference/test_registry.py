import shutil
from dataclasses import replace

import pytest

from pagefault.inference import registry
from pagefault.inference.adapters import MANIFEST, read_manifest, write_manifest
from pagefault.inference.hardware import GB, Machine
from pagefault.kernel import PagefaultError


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    """An empty folder in place of the shipped adapters, on a machine that is no Mac."""
    monkeypatch.setattr(registry, "SHIPPED", tmp_path)
    monkeypatch.setattr(registry, "this_machine", lambda: Machine("x86", GB, False))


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
    offer("other", validation={"questions": "r", "score": 0.7})
    verdicts = registry.current_verdicts()
    assert [folder.name for folder, said in verdicts.items() if said.startswith("now")] == ["other"]


def test_a_new_user_gets_the_shipped_adapter_that_suits_the_machine(tiny_adapter, tmp_path, monkeypatch):
    shutil.copytree(tiny_adapter, tmp_path / "reference")
    assert (
        registry.pick_adapter(None, None)
        == registry.pick_adapter("reference", None)
        == tmp_path / "reference"
    )
    assert registry.pick_adapter(None, "another/model") is None
    monkeypatch.setattr(registry, "this_machine", lambda: Machine("M4", 16 * GB, True))
    assert registry.default_adapter() is None
    shutil.copytree(tiny_adapter, tmp_path / "reference-3b")
    assert registry.default_adapter() == tmp_path / "reference-3b"
    assert list(registry.current_verdicts().values()) == ["shipped with pagefault"] * 2


@pytest.mark.parametrize(
    ("validation", "wins"),
    [
        ({"score": 0.2}, False),
        ({"score": 0.7, "count": 4}, False),
        ({"score": 0.7, "count": 400}, True),
        ({"score": 0.7, "count": 400, "answerable_right": 0.5, "base_answerable_right": 0.6}, False),
    ],
)
def test_on_other_questions_only_a_clear_lead_takes_over(offer, validation, wins):
    offer("first", validation={"questions": "q", "score": 0.55})
    assert offer("new", validation={"questions": "r"} | validation) == ("new" if wins else "first")


def test_an_adapter_that_refuses_everything_does_not_even_fill_an_empty_place(tiny_adapter, tmp_path):
    folder = shutil.copytree(tiny_adapter, tmp_path / "mute")
    write_manifest(folder, replace(read_manifest(folder), validation={"score": 0.25, "wrongly_refused": 1.0}))
    assert "refuses 100%" in registry.offer(folder)
    assert registry.default_adapter() is None
