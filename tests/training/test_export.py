"""Exports of tiny models, read back. test_export_runtimes.py runs them in the runtimes themselves."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest
from commands import pagefault_json
from gguf import GGUFReader, TokenType
from lockers import GYM, LIMITS, POOL, prompt
from safetensors.numpy import load_file
from tiny import BOS, END_OF_MESSAGE, END_OF_TEXT, END_OF_TURN, LLAMA3_ROPE, MISTRAL_TEMPLATE, save_model
from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers import AutoTokenizer

from pagefault.inference import adapters
from pagefault.inference.adapters import Lora, Manifest
from pagefault.inference.chat_format import ChatFormat
from pagefault.inference.loading import load_network
from pagefault.inference.served import read_stamp
from pagefault.kernel import PagefaultError, Profile
from pagefault.kernel.prompt import FORMATS
from pagefault.training.card import write_card
from pagefault.training.export import export_adapter

LORA = Lora(layers=2, rank=4, scale=3.0)
QWEN_TEMPLATE = (
    "{% for m in messages %}<|start_header_id|>{{ m.role }}\n{{ m.content }}<|eot_id|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant\n"
    "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
# Like SmolLM3's: a header with two dates, a system turn that is never closed, and a thought in every reply.
SMOLLM3_TEMPLATE = (
    "<|start_header_id|>system\n## Metadata\n\nKnowledge Cutoff Date: June 2025\n"
    "Today Date: {{ strftime_now('%d %B %Y') }}\nReasoning Mode: /{{ '' if enable_thinking else 'no_' }}think"
    "\n\n## Custom Instructions\n\n{{ messages[0].content if messages[0].role == 'system' else 'Help.' }}\n\n"
    "{% set thought = '' if enable_thinking else '<think>\n\n</think>\n' %}"
    "{% for m in messages if m.role != 'system' %}<|start_header_id|>{{ m.role }}\n"
    "{{ thought if m.role == 'assistant' else '' }}{{ m.content }}<|eot_id|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant\n{{ thought }}{% endif %}"
)
# Its fourth layer has no rotation.
SMOLLM3 = {"model_type": "smollm3", "template": SMOLLM3_TEMPLATE, "tied": True, "num_hidden_layers": 5}
SMOLLM3 |= {"pad_token_id": None, "bos_token_id": None}  # The defaults lie past a tiny vocabulary.
# As the models' own tokenizer.json files spell them.
SPLITS = {
    "llama-bpe": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "tekken": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
FAMILIES = {  # The tiny model's options, and llama.cpp's name for how its tokenizer splits text.
    "llama-3.1": ({}, "llama-bpe"),
    "llama-3.2": ({"tied": True}, "llama-bpe"),
    "smollm2": ({"tied": True, "bits": None}, "smollm"),
    "smollm3": (SMOLLM3, "llama-bpe"),
    "qwen2": ({"model_type": "qwen2", "template": QWEN_TEMPLATE}, "qwen2"),
    "qwen3": ({"model_type": "qwen3", "template": QWEN_TEMPLATE, "tied": True}, "qwen2"),
    "mistral": ({"model_type": "mistral", "template": MISTRAL_TEMPLATE}, "tekken"),
}
CHATS = [
    prompt(GYM),
    [
        *prompt("It's Zoë's, no.  12345!", day=3),
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": POOL},
    ],
]


def save_family(folder, family, **changes):
    options, split = FAMILIES[family]
    base = Path(save_model(folder, **options | changes))
    if split == "smollm":
        steps = [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)]
    else:
        words = pre_tokenizers.Split(Regex(SPLITS[split]), "isolated")
        steps = [words, pre_tokenizers.ByteLevel(False, use_regex=False)]
    set_pre_tokenizer(base, pre_tokenizers.Sequence(steps))
    roughen(base)
    if "rope_scaling" in json.loads((base / "config.json").read_text()):
        # So short that the stretched wavelengths show in a short prompt.
        edit_config(base, rope_scaling=LLAMA3_ROPE | {"original_max_position_embeddings": 64})
    return base


def roughen(base):
    """Fresh norms are all ones, which hides a mix-up. And servers report nothing of half a character."""
    weights, _ = adapters.load_tensors(base / "model.safetensors")
    weights |= {
        name: w * mx.random.uniform(1, 2, w.shape, w.dtype) for name, w in weights.items() if "norm" in name
    }
    tokenizer = Tokenizer.from_file(str(base / "tokenizer.json"))
    texts = [tokenizer.decode([token]) for token in range(len(weights["model.embed_tokens.weight"]))]
    damping = mx.array([[1 if text.isascii() and text.strip() else 0.125] for text in texts], mx.bfloat16)
    head = "lm_head" if "lm_head.weight" in weights else "model.embed_tokens"
    for part in ("scales", "biases") if f"{head}.scales" in weights else ("weight",):
        weights[f"{head}.{part}"] *= damping
    adapters.save_tensors(base / "model.safetensors", weights)


def set_pre_tokenizer(base, pre_tokenizer):
    tokenizer = Tokenizer.from_file(str(base / "tokenizer.json"))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.save(str(base / "tokenizer.json"))


def edit_config(base, **changes):
    path = base / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def random_adapter(folder, base, bits=4, **fields):
    network = load_network(str(base), bits)
    adapters.add_lora(network, LORA)
    weights = {name: 0.05 * mx.random.normal(w.shape) for name, w in adapters.lora_weights(network).items()}
    manifest = Manifest(str(base), bits, LORA, LIMITS, "hash", ["conv-30"], ["conv-50"], steps=1, **fields)
    adapters.save_adapter(folder, weights, manifest)
    write_card(folder, manifest)
    return folder


def tuned_network(adapter, bits=None):
    manifest = adapters.read_manifest(adapter)
    network = load_network(manifest.base_model, bits or manifest.bits)
    network.set_dtype(mx.float32)
    adapters.load_adapter(network, adapter, manifest)
    return network


def read_gguf(path):
    reader = GGUFReader(path)
    fields = {name: field.contents() for name, field in reader.fields.items()}
    return fields, {tensor.name: np.array(tensor.data) for tensor in reader.tensors}


def matrix_of(layer):
    """What a layer really multiplies by, (out, in)."""
    eye = mx.eye(64)
    return np.array(layer(eye) - layer(0 * eye)).T


@pytest.fixture
def base(tmp_path):
    return save_family(tmp_path / "base", "llama-3.1")


@pytest.fixture
def adapter(tmp_path, base):
    return random_adapter(tmp_path / "adapter", base)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports" / "out"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_merged_model_is_the_one_that_was_tuned(family, tmp_path, out):
    adapter = random_adapter(tmp_path / "adapter", save_family(tmp_path / "base", family))
    export_adapter(adapter, "ollama", out)
    fields, tensors = read_gguf(out / "model.gguf")

    options, split = FAMILIES[family]
    is_qwen = family.startswith("qwen")
    assert fields["general.architecture"] == (family if is_qwen or family == "smollm3" else "llama")
    assert fields["tokenizer.ggml.pre"] == split
    assert ("output.weight" not in tensors) == options.get("tied", False)
    assert ("blk.0.attn_q.bias" in tensors) == (family == "qwen2")
    assert ("blk.0.attn_q_norm.weight" in tensors) == (family == "qwen3")
    head = np.arange(16) if is_qwen else np.array([0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15])
    for index, block in enumerate(tuned_network(adapter).layers):
        for name, layer, rows in (
            ("attn_q", block.self_attn.q_proj, np.concatenate([head + 16 * n for n in range(4)])),
            ("attn_k", block.self_attn.k_proj, np.concatenate([head, head + 16])),
            ("attn_v", block.self_attn.v_proj, np.arange(32)),
            ("ffn_gate", block.mlp.gate_proj, np.arange(128)),
        ):
            written = tensors[f"blk.{index}.{name}.weight"]
            assert written.dtype == np.float16
            np.testing.assert_allclose(written, matrix_of(layer)[rows], rtol=1e-3, atol=1e-6)


def test_the_gguf_lora_on_its_base_is_the_merged_model(adapter, tmp_path):
    export_adapter(adapter, "gguf", tmp_path / "gguf", with_base=True)
    export_adapter(adapter, "ollama", tmp_path / "ollama")
    fields, lora = read_gguf(tmp_path / "gguf" / "adapter.gguf")
    _, base = read_gguf(tmp_path / "gguf" / "base.gguf")
    _, merged = read_gguf(tmp_path / "ollama" / "model.gguf")

    assert (fields["general.type"], fields["adapter.type"]) == ("adapter", "lora")
    assert len(lora) == 2 * 7 * LORA.layers
    for name, weight in base.items():
        if (a := lora.get(f"{name}.lora_a")) is not None:
            weight = weight + fields["adapter.lora.alpha"] / len(a) * lora[f"{name}.lora_b"] @ a
        np.testing.assert_allclose(weight, merged[name], atol=1e-3)


def test_the_peft_matrices_make_the_change_that_mlx_makes(adapter, out):
    export_adapter(adapter, "peft", out)
    config = json.loads((out / "adapter_config.json").read_text())
    tensors = load_file(out / "adapter_model.safetensors")

    assert config["layers_to_transform"] == [1, 2]
    assert len(tensors) == 2 * len(config["target_modules"]) * LORA.layers
    assert config["base_model_name_or_path"] is None  # PyTorch cannot read this 4-bit base.
    a, b = (tensors[f"base_model.model.model.layers.2.self_attn.k_proj.lora_{x}.weight"] for x in "AB")
    layer = tuned_network(adapter).layers[2].self_attn.k_proj
    change = matrix_of(layer) - matrix_of(layer.linear)
    np.testing.assert_allclose(config["lora_alpha"] / config["r"] * b @ a, change, atol=1e-5)


@pytest.mark.parametrize("family", ["llama-3.1", "smollm3", "qwen3", "mistral"])
def test_the_template_gives_the_tokens_of_training(family, tmp_path, out):
    base = save_family(tmp_path / "base", family)
    export_adapter(random_adapter(tmp_path / "adapter", base), "peft", out)
    tokenizer, chat = AutoTokenizer.from_pretrained(out), ChatFormat(str(base))
    for messages in [*CHATS, CHATS[1][1:]]:
        tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert tokens == chat.encode_prompt(messages)


def test_llama_3_keeps_its_rope_factors_and_stop_tokens_but_not_its_date(adapter, base, out):
    edit_config(base, rope_scaling=LLAMA3_ROPE)
    export_adapter(adapter, "ollama", out)
    fields, tensors = read_gguf(out / "model.gguf")
    modelfile = (out / "Modelfile").read_text()

    # Wavelengths under 2,048 stay, those over 8,192 grow eightfold, and 4,443 lies between.
    np.testing.assert_allclose(tensors["rope_freqs.weight"], [1, 1, 1, 1, 2.6945, 8, 8, 8], rtol=1e-4)
    stops = [fields[f"tokenizer.ggml.{place}_token_id"] for place in ("eos", "eot", "eom")]
    assert [fields["tokenizer.ggml.tokens"][i] for i in stops] == [END_OF_TURN, END_OF_TEXT, END_OF_MESSAGE]
    assert {fields["tokenizer.ggml.token_type"][i] for i in stops} == {TokenType.CONTROL}
    for stop in (END_OF_TURN, END_OF_TEXT, END_OF_MESSAGE):
        assert f'PARAMETER stop "{stop}"\n' in modelfile
    assert BOS in modelfile and not fields["tokenizer.ggml.add_bos_token"]
    assert "Today Date" not in modelfile + fields["tokenizer.chat_template"]
    assert "PARAMETER num_ctx 3072\n" in modelfile


@pytest.mark.parametrize("format", ["gguf", "ollama"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"no_rope_layer_interval": 2}, "every fourth layer"), ({"attention_bias": True}, "no biases")],
)
def test_a_smollm3_that_llama_cpp_would_run_wrongly_is_refused(format, changes, cause, tmp_path, out):
    adapter = random_adapter(tmp_path / "adapter", save_family(tmp_path / "base", "smollm3", **changes))
    with pytest.raises(PagefaultError, match=cause):
        export_adapter(adapter, format, out)


def test_every_export_stops_where_training_ended_a_reply(adapter, base, tmp_path):
    """The tiny base's own EOS is another token."""
    end = ChatFormat(str(base)).end_of_turn
    peft = export_adapter(adapter, "peft", tmp_path / "peft")
    assert AutoTokenizer.from_pretrained(peft.out).eos_token == END_OF_TURN
    assert json.loads((peft.out / "generation_config.json").read_text())["eos_token_id"][0] == end
    assert f"eos_token_id=int:{end}" in export_adapter(adapter, "gguf", tmp_path / "gguf").usage


@pytest.mark.parametrize("version", FORMATS)
def test_an_export_carries_its_own_prompt(version, base, tmp_path, out):
    scope = 'user:#} */ """ Zoë'
    export_adapter(random_adapter(tmp_path / "own", base, prompt_version=version, scope=scope), "ollama", out)
    modelfile = (out / "Modelfile").read_text()
    assert f'SYSTEM """{FORMATS[version].instructions}\n\n' in modelfile
    for template in (modelfile, read_gguf(out / "model.gguf")[0]["tokenizer.chat_template"]):
        assert read_stamp(template, "") == Profile(version, LIMITS, scope=scope)


def test_a_tensor_is_freed_once_it_is_written(adapter, out):
    held = []
    export_adapter(adapter, "ollama", out, on_progress=lambda *_: held.append(mx.get_active_memory()))
    assert max(held) - held[0] < 64 * 128 * 2  # Less than one matrix, though some twenty were written.


@pytest.mark.parametrize(
    ("format", "carriers"),
    [("peft", []), ("gguf", ["adapter.gguf"]), ("ollama", ["model.gguf", "Modelfile"])],
)
def test_the_licence_note_travels_with_every_export(format, carriers, adapter, out):
    (adapter / "README.md").unlink()
    result = export_adapter(adapter, format, out)
    for name in ["README.md", *carriers]:
        assert b"CC BY-NC 4.0" in (out / name).read_bytes()
    assert result.usage in (out / "README.md").read_text()
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1


def test_an_edited_card_is_kept(adapter, out):
    (adapter / "README.md").write_text('Ours: """not for sale"""')
    export_adapter(adapter, "ollama", out)
    assert (out / "README.md").read_text().startswith('Ours: """not for sale"""\n')
    assert (out / "Modelfile").read_text().count('"""') == 6


def test_a_folder_that_holds_anything_is_left_alone(adapter):
    before = {file: file.read_bytes() for file in adapter.iterdir()}
    for out in (adapter, adapter / "README.md"):
        with pytest.raises(PagefaultError, match="already exists"):
            export_adapter(adapter, "peft", out)
    assert {file: file.read_bytes() for file in adapter.iterdir()} == before


def test_an_empty_folder_is_filled_unless_the_user_stands_in_it(adapter, out, monkeypatch):
    out.mkdir(mode=0o700)
    with monkeypatch.context() as patch, pytest.raises(PagefaultError, match="in use"):
        patch.chdir(out)
        export_adapter(adapter, "gguf", Path())
    assert "adapter.gguf" in export_adapter(adapter, "gguf", out).files
    assert out.stat().st_mode & 0o777 == 0o700


def test_an_interrupted_export_leaves_nothing(adapter, out):
    def interrupt(fraction, name):
        assert not out.exists()
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_adapter(adapter, "ollama", out, on_progress=interrupt)
    assert list(out.parent.iterdir()) == []


def test_a_file_that_appears_meanwhile_is_kept(adapter, out):
    out.mkdir()
    with pytest.raises(PagefaultError, match="Cannot export"):
        export_adapter(adapter, "ollama", out, on_progress=lambda *_: (out / "mine").touch())
    assert list(out.parent.rglob("*")) == [out, out / "mine"]


def test_two_exports_cannot_share_a_folder(adapter, out):
    def second(fraction, name):
        with pytest.raises(PagefaultError, match="Another export"):
            export_adapter(adapter, "peft", out)

    assert "model.gguf" in export_adapter(adapter, "ollama", out, on_progress=second).files


def test_what_a_killed_export_left_is_cleared(adapter, out):
    draft = out.with_name(".out.export-draft")
    draft.mkdir()
    (draft / "model.gguf").write_text("half")
    assert "model.gguf" not in export_adapter(adapter, "peft", out).files
    assert list(out.parent.iterdir()) == [out]


def test_a_disk_without_room_is_refused(adapter, out, monkeypatch):
    usage = shutil.disk_usage(adapter)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(PagefaultError, match="the disk has"):
        export_adapter(adapter, "ollama", out)


def change_weights(adapter, change):
    weights, _ = adapters.load_tensors(adapter / adapters.WEIGHTS)
    adapters.save_tensors(adapter / adapters.WEIGHTS, {name: change(w) for name, w in weights.items()})


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-999])


def number_the_turns(base):
    template = "{% for m in messages %}{{ loop.index }}. {{ m.content }}{{ eos_token }}{% endfor %}"
    (base / "chat_template.jinja").write_text(template)


def forget_the_base(adapter):
    manifest = adapters.read_manifest(adapter)
    adapters.write_manifest(adapter, replace(manifest, base_model=str(adapter)))


DAMAGE = {
    "not a finished adapter": lambda base, adapter: (adapter / adapters.MANIFEST).unlink(),
    "cut short": lambda base, adapter: cut_short(adapter / adapters.WEIGHTS),
    "does not fit": lambda base, adapter: change_weights(adapter, lambda w: w.T),
    "not finite": lambda base, adapter: change_weights(adapter, lambda w: w * mx.nan),
    "do not fit 16 bits": lambda base, adapter: change_weights(adapter, lambda w: w * 1e4),
    "is not a model": lambda base, adapter: forget_the_base(adapter),
    "cannot be loaded": lambda base, adapter: cut_short(base / "model.safetensors"),
    "rope_traditional": lambda base, adapter: edit_config(base, rope_traditional=True),
    "yarn rope": lambda base, adapter: edit_config(base, rope_scaling={"type": "yarn", "factor": 4.0}),
    "full attention": lambda base, adapter: edit_config(
        base, layer_types=["full_attention", "sliding_attention", "full_attention"], sliding_window=8
    ),
    "not a byte-level BPE": lambda base, adapter: set_pre_tokenizer(base, pre_tokenizers.Metaspace()),
    "not all alike": lambda base, adapter: number_the_turns(base),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_what_cannot_be_exported_rightly_is_refused(cause, base, adapter, out):
    DAMAGE[cause](base, adapter)
    with pytest.raises(PagefaultError, match=cause):
        export_adapter(adapter, "ollama", out)
    assert list(out.parent.iterdir()) == []


def test_the_adapter_alone_needs_no_tokenizer_that_gguf_knows(base, adapter, out):
    set_pre_tokenizer(base, pre_tokenizers.Metaspace())
    assert "adapter.gguf" in export_adapter(adapter, "gguf", out).files


def test_wrong_options_are_named(adapter, out):
    with pytest.raises(PagefaultError, match="peft, gguf, ollama"):
        export_adapter(adapter, "onnx", out)
    with pytest.raises(PagefaultError, match="--with-base"):
        export_adapter(adapter, "peft", out, with_base=True)


def test_the_command(adapter, out):
    result = pagefault_json("export", adapter, "--format", "gguf", "--out", out)
    assert result["files"] == {file.name: file.stat().st_size for file in out.iterdir()}
    assert "--lora adapter.gguf" in result["usage"]
