"""Next-token logits over a KV cache. It sees only token ids."""

import mlx.core as mx
from mlx_lm.models.cache import can_trim_prompt_cache, make_prompt_cache
from mlx_lm.utils import common_prefix_len

from ..kernel import PagefaultError
from .loading import Network

_PREFILL_CHUNK = 1024


class Decoder:
    """Computes only what follows the part that a sequence shares with the last one."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.context = getattr(network.args, "max_position_embeddings", None)
        self.clear()

    def clear(self) -> None:
        self._cache = make_prompt_cache(self.network)
        self._tokens: list[int] = []

    def logits(self, tokens: list[int]) -> mx.array:
        if self.context and len(tokens) > self.context:
            raise PagefaultError(f"That takes {len(tokens):,} tokens, and the model reads {self.context:,}.")
        self._rewind(min(common_prefix_len(self._tokens, tokens), len(tokens) - 1))
        try:
            for start in range(len(self._tokens), len(tokens) - 1, _PREFILL_CHUNK):
                chunk = tokens[start : min(start + _PREFILL_CHUNK, len(tokens) - 1)]
                self.network(mx.array([chunk]), cache=self._cache)
                # MLX is lazy, so asking only for the cache skips the output head.
                mx.eval([layer.state for layer in self._cache])
            logits: mx.array = self.network(mx.array([tokens[-1:]]), cache=self._cache)[0, 0]
            mx.eval(logits)
        except BaseException:  # Such as Ctrl-C. A half-updated cache would give wrong text silently.
            self.clear()
            raise
        self._tokens = list(tokens)
        return logits.astype(mx.float32)

    def _rewind(self, length: int) -> None:
        if length == len(self._tokens):
            return
        if not can_trim_prompt_cache(self._cache):
            self.clear()
            return
        for layer in self._cache:
            layer.trim(len(self._tokens) - length)
        del self._tokens[length:]
