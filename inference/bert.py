"""A BERT encoder, for inference only. Attribute names equal the checkpoint's keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

import mlx.core as mx
import mlx.nn as nn

from ..kernel import PagefaultError
from ..kernel.files import read_json
from . import linux

_BATCH_TOKENS = 512 if linux.ACTIVE else 8192  # A CPU is fastest while a batch fits in its cache.


@dataclass(frozen=True)
class BertConfig:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    max_position_embeddings: int
    type_vocab_size: int
    layer_norm_eps: float


class Embeddings(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(config.vocab_size, config.hidden_size)
        self.position_embeddings = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def __call__(self, ids: mx.array, types: mx.array) -> Any:
        x = self.word_embeddings(ids) + self.token_type_embeddings(types)
        return self.LayerNorm(x + self.position_embeddings.weight[: ids.shape[1]])


class Residual(nn.Module):
    def __init__(self, inputs: int, config: BertConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def __call__(self, x: mx.array, skipped: mx.array) -> Any:
        return self.LayerNorm(self.dense(x) + skipped)


class Layer(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width, self.heads = config.hidden_size, config.num_attention_heads
        projections = {name: nn.Linear(width, width) for name in ("query", "key", "value")}
        self.attention: dict[str, Any] = {"self": projections, "output": Residual(width, config)}
        self.intermediate = {"dense": nn.Linear(width, config.intermediate_size)}
        self.output = Residual(config.intermediate_size, config)

    def __call__(self, x: mx.array, mask: mx.array | None) -> mx.array:
        q, k, v = (  # (batch, heads, length, width / heads)
            self.attention["self"][name](x).reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        mixed = linux.attention(q, k, v, scale=q.shape[3] ** -0.5, mask=mask)
        x = self.attention["output"](mixed.swapaxes(1, 2).reshape(x.shape), x)
        return cast(mx.array, self.output(linux.gelu(self.intermediate["dense"](x)), x))


class Bert(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.encoder = {"layer": [Layer(config) for _ in range(config.num_hidden_layers)]}

    def __call__(self, ids: mx.array, types: mx.array, real: mx.array) -> mx.array:
        """(batch, length) to (batch, length, width). `real` is false on padding."""
        x = self.embeddings(ids, types)
        mask = None if real.all() else real[:, None, None, :]
        for layer in self.encoder["layer"]:
            x = layer(x, mask)
        return cast(mx.array, x)


def load_bert(folder: Path) -> tuple[Bert, dict[str, mx.array]]:
    """The encoder, and the checkpoint's other tensors, such as a classifier's."""
    config = read_json(folder / "config.json")
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise PagefaultError(f"{folder} is not a BERT encoder: its type is {config.get('model_type')!r}.")
    try:
        bert = Bert(BertConfig(**{field.name: config[field.name] for field in fields(BertConfig)}))
        tensors: Any = mx.load(str(folder / "model.safetensors"))
        weights = {key.removeprefix("bert."): value.astype(mx.float32) for key, value in tensors.items()}
        weights.pop("embeddings.position_ids", None)
        own = [key for key in weights if key.startswith(("embeddings.", "encoder."))]
        bert.load_weights([(key, weights.pop(key)) for key in own])
        mx.eval(bert.parameters(), weights)
    except (KeyError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise PagefaultError(f"The encoder in {folder} cannot be loaded: {cause}") from error
    return bert, weights


def batches(encodings: Sequence[Any]) -> Iterator[tuple[list[int], mx.array, mx.array, mx.array]]:
    """Group a tokenizer's encodings by length. Yield their places, and the arguments of `Bert`."""
    waiting = sorted(range(len(encodings)), key=lambda place: -len(encodings[place]))
    start = 0
    while start < len(waiting):
        length = len(encodings[waiting[start]])
        places = waiting[start : start + max(1, _BATCH_TOKENS // length)]
        for place in places:
            encodings[place].pad(length)
        ids, types, real = (
            mx.array([getattr(encodings[place], name) for place in places])
            for name in ("ids", "type_ids", "attention_mask")
        )
        yield places, ids, types, real > 0
        start += len(places)
