"""Small random models with a real head size, without which Metal would not use its fused kernels."""

from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_flatten
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from ...inference.loading import open_skeleton
from ...kernel.files import write_json

_END = "<|end|>"
_TEMPLATE = (
    f"{{% for m in messages %}}{{{{ m.role }}}}: {{{{ m.content }}}}{_END}{{% endfor %}}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
_CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "rms_norm_eps": 1e-5,
    "vocab_size": 320,
    "tie_word_embeddings": False,
}


def save_model(folder: Path, dtype: mx.Dtype, **changes: Any) -> str:
    """In 4 bits, with a tokenizer of single bytes. `changes` go into its config."""
    write_json(folder / "config.json", _CONFIG | changes)
    mx.random.seed(0)
    network = open_skeleton(str(folder))
    network.set_dtype(dtype)
    nn.quantize(network, group_size=64, bits=4)
    mx.save_safetensors(str(folder / "model.safetensors"), dict(tree_flatten(network.parameters())))
    write_json(folder / "config.json", _CONFIG | changes | {"quantization": {"group_size": 64, "bits": 4}})

    vocabulary = [_END, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: number for number, token in enumerate(vocabulary)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([_END])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": _END, "chat_template": _TEMPLATE}
    write_json(folder / "tokenizer_config.json", config)
    return str(folder)
