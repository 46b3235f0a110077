"""Tiny real models with random weights, saved the way that mlx-lm saves them."""

import json

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_flatten
from mlx_lm.utils import _get_classes
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from pagefault.kernel.prompt import INSTRUCTIONS

BOS, END_OF_TEXT, END_OF_MESSAGE, END_OF_TURN = (
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|eom_id|>",
    "<|eot_id|>",
)
SPECIALS = [BOS, END_OF_TEXT, END_OF_MESSAGE, END_OF_TURN, "<|start_header_id|>", "<|end_header_id|>"]

# Like Llama 3.1's: it writes the BOS itself, and puts a date of its own in the system turn.
LLAMA_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{% if m.role == 'system' %}Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n{% endif %}"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
# Like early Mistral's: it has no system role.
MISTRAL_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% elif m.role == 'assistant' %}{{ m.content }}{{ eos_token }}"
    "{% else %}{{ raise_exception('no system role') }}{% endif %}{% endfor %}"
)
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


def save_tokenizer(folder, template=LLAMA_TEMPLATE):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=448, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    corpus = [INSTRUCTIONS, "CONTEXT_NEEDED", "system", "user", "assistant", "What is my gym locker?"]
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{BOS} $A", special_tokens=[(BOS, 0)])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": BOS, "eos_token": END_OF_TEXT}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))


def save_model(
    folder, *, model_type="llama", bits=4, dtype=mx.bfloat16, tied=False, template=LLAMA_TEMPLATE, **changes
):
    """`changes` go into its config."""
    folder.mkdir(parents=True)
    save_tokenizer(folder, template)
    config = {
        "model_type": model_type,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "rms_norm_eps": 1e-5,
        "vocab_size": 448,
        "rope_theta": 500000.0,
        "max_position_embeddings": 16384,
        "tie_word_embeddings": tied,
        "eos_token_id": [1, 2],
        **({"rope_scaling": LLAMA3_ROPE} if model_type == "llama" else {}),
        **changes,
    }
    mx.random.seed(0)
    model_class, args_class = _get_classes(config)
    model = model_class(args_class.from_dict(config))
    if "lm_head" in model:
        model.lm_head.weight *= 6  # Or no adapter could make a token likely.
    model.set_dtype(dtype)
    if bits:
        nn.quantize(model, 64, bits)
        config["quantization"] = {"group_size": 64, "bits": bits}
    mx.save_safetensors(str(folder / "model.safetensors"), dict(tree_flatten(model.parameters())))
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
