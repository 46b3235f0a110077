import shutil
from pathlib import Path

import mlx.core as mx
import pytest
from tiny import save_model

from pagefault.inference.adapters import Lora, Manifest, save_adapter
from pagefault.inference.decoder import Decoder
from pagefault.inference.loading import load_network
from pagefault.inference.saved_cache import SavedCache, weights_key
from pagefault.kernel import Limits, Memory
from pagefault.kernel.store import Store, erasure

PROMPT = list(range(10, 310))


@pytest.fixture(scope="module")
def network(tiny_model):
    return load_network(tiny_model, 4)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "memory.db") as opened:
        yield opened


def warm(network, store, key="key", **options):
    cache = SavedCache(Decoder(network), store, key, **options)
    cache.decoder.logits(PROMPT)
    return cache


@pytest.mark.parametrize("tokens", [PROMPT, [*PROMPT, 7, 8], [*PROMPT[:100], 9], [5, 6]])
def test_warm_and_restored_logits_equal_cold_ones(network, store, tokens):
    kept, restored = warm(network, store), SavedCache(Decoder(network), store, "key")
    assert kept.save() == restored.restore() == len(PROMPT)
    cold = Decoder(network).logits(tokens)
    for cache in (kept, restored):
        assert mx.allclose(cache.decoder.logits(tokens), cold, atol=1e-4)
    assert restored.decoder.computed <= 2


def test_a_stopped_prefill_keeps_what_it_had_read(network):
    decoder = Decoder(network, chunk=128)
    decoder.between_chunks = iter([None]).__next__
    with pytest.raises(StopIteration):
        decoder.logits(PROMPT)
    decoder.between_chunks = lambda: None
    assert mx.allclose(decoder.logits(PROMPT), Decoder(network).logits(PROMPT), atol=1e-4)
    assert decoder.computed == len(PROMPT)


def test_rewound_text_is_not_saved(network, store):
    decoder = warm(network, store).decoder
    decoder.logits(PROMPT[:20])
    assert {tensor.shape[-2] for name, tensor in decoder.snapshot(2**30).items() if "." in name} == {20}


def test_the_size_is_bounded_by_a_shorter_prefix_and_fewer_files(network, store):
    warm(network, store, "old").save()
    limit = (store.cache_folder / "old.safetensors").stat().st_size // 2
    assert 0 < warm(network, store, "new", max_bytes=limit).save() < len(PROMPT)
    assert [file.stem for file in store.cache_folder.iterdir()] == ["new"]


def test_an_erasure_in_any_scope_ends_the_cache_for_good(network, store):
    cache = warm(network, store)
    cache.save()
    with Store(store.path, "user:other") as other:
        erasure.delete(other, other.put(Memory("A secret")).id)
    assert (cache.save(), cache.restore(), cache.decoder.tokens) == (0, 0, [])
    assert not store.cache_folder.exists()


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-9] + b"\x01" * 9, lambda data: b""]
)
def test_a_damaged_file_is_a_cold_start(network, store, damage):
    cache = warm(network, store)
    cache.save()
    cache.path.write_bytes(damage(cache.path.read_bytes()))
    assert SavedCache(Decoder(network), store, "key").restore() == 0


def test_the_key_follows_the_model_and_the_adapter(tmp_path):
    model, adapter = save_model(tmp_path / "model"), tmp_path / "adapter"
    keys = [weights_key(model, None)]
    assert weights_key(model, None) == keys[0]
    for value in (1.0, 2.0):
        manifest = Manifest(model, 4, Lora(1, 1, 1.0), Limits(), "", [], [], 1)
        save_adapter(adapter, {"lora_a": mx.array([value])}, manifest)
        keys.append(weights_key(model, adapter))
    shutil.rmtree(model)
    keys.append(weights_key(save_model(Path(model), bits=8), None))
    assert len(set(keys)) == 4
