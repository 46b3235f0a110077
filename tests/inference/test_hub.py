import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pagefault.inference import hub
from pagefault.inference.loading import open_network
from pagefault.jobs.train import download
from pagefault.kernel import PagefaultError


@pytest.fixture
def mirror(tiny_model, tmp_path, monkeypatch):
    """A hub that holds one model in `remote`, and downloads it to `cache`."""
    remote, cache = shutil.copytree(tiny_model, tmp_path / "remote"), tmp_path / "cache"
    cache.mkdir()

    def fetch(name, file, dry_run=False):
        if dry_run:
            return SimpleNamespace(file_size=9 * 2**29, will_download=not (cache / file).exists())
        return shutil.copy(remote / file, cache)

    def listing(name):
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file.name) for file in remote.iterdir()])

    monkeypatch.setattr(hub, "hf_hub_download", fetch)
    monkeypatch.setattr(hub, "model_info", listing)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda _, file: str(cache / file))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))
    return SimpleNamespace(remote=remote, weights=Path(cache / "model.safetensors"))


def test_a_download_is_announced_once(mirror):
    notes = []
    for _ in range(2):
        download("some/model", notes.append)
    assert [note.text for note in notes] == ["Downloading some/model: 4.5 GB, once."]
    assert mirror.weights.exists()


def test_only_the_files_that_are_read_are_fetched(mirror):
    needed = {file.name for file in mirror.remote.iterdir()} - {"README.md"}
    for log in ("all_results.json", "trainer_state.json", "notes.txt"):
        (mirror.remote / log).write_text("{}")
    download("some/model")
    assert {file.name for file in mirror.weights.parent.iterdir()} == needed


def test_a_full_disk_is_found_before_the_download(mirror, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**32))
    with pytest.raises(PagefaultError, match=r"needs 5\.5 GB of disk, and 4\.0 GB is free"):
        download("some/model")
    assert not mirror.weights.exists()


@pytest.mark.parametrize("fetch", [download, open_network])
def test_an_unsupported_model_is_refused_before_its_weights(mirror, fetch):
    (mirror.remote / "config.json").write_text(json.dumps({"model_type": "abacus"}))
    with pytest.raises(PagefaultError, match="abacus not supported"):
        fetch("some/model")
    assert not mirror.weights.exists()
