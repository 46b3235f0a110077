"""Next-token logits over a KV cache. It sees only token ids."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy, deepcopy
from typing import Self, cast

import mlx.core as mx
from mlx_lm.generate import BatchGenerator
from mlx_lm.models.cache import KVCache, can_trim_prompt_cache, make_prompt_cache
from mlx_lm.utils import common_prefix_len

from ..kernel import PagefaultError
from .adapters import adapter_off
from .loading import Network


class Decoder:
    """Computes only what follows the part that a sequence shares with the last one."""

    def __init__(self, network: Network, chunk: int = 512) -> None:
        self.network, self.chunk = network, chunk
        self.context = getattr(getattr(network, "args", None), "max_position_embeddings", None)
        self.computed = 0  # Tokens that went through the network, ever.
        self.between_chunks: Callable[[], None] = lambda: None  # It may raise, to stop a long prefill.
        self.clear()

    def clear(self) -> None:
        self._cache = make_prompt_cache(self.network)
        self.tokens: list[int] = []  # What the cache holds.
        self._active_from = 0
        self._ahead: mx.array | None = None  # The likeliest token after them, perhaps still being computed.

    def logits(self, tokens: list[int], active_from: int = 0) -> mx.array:
        """The adapter is off for the tokens before `active_from`."""
        self._prepare(tokens, active_from)
        return self._extend(tokens[-1:], head=True)[0, 0].astype(mx.float32)

    def greedy(self, tokens: list[int], active_from: int = 0, draft: Sequence[int] = ()) -> list[int]:
        """The likeliest next token, and one more for each token of `draft` that was guessed right."""
        room = self.context - len(tokens) if self.context else len(draft) + 1
        draft = (
            draft[: max(0, room)] if self._is_plain() else ()
        )  # Other caches cannot take a wrong one back.
        ahead = self._ahead if (tokens, active_from) == (self.tokens, self._active_from) else None
        if ahead is None:
            self._prepare(tokens, active_from)
            ahead = self._extend([tokens[-1], *draft], head=True)[0].argmax(axis=-1)
        if draft or room < 1:
            self._ahead, likeliest = None, cast(list[int], ahead.tolist())
            return likeliest[: common_prefix_len(draft, likeliest) + 1]
        with self._updating():
            # The next step starts before this token is read, so the GPU works while Python does.
            self._ahead = self.network(ahead[None], cache=self._cache)[0].argmax(axis=-1)
            mx.async_eval(self._ahead)
            self.tokens.append(int(ahead[0]))
        self.computed += 1
        return self.tokens[-1:]

    def holds(self, tokens: list[int]) -> int:
        """How many of these are in the cache."""
        return int(common_prefix_len(self.tokens, tokens))

    def fork(self) -> Self:
        """Another decoder with the same cache. MLX copies an array only when one of the two writes to it."""
        twin = copy(self)
        twin._cache, twin.tokens = deepcopy(self._cache), list(self.tokens)
        return twin

    def snapshot(self, max_bytes: int) -> dict[str, mx.array]:
        """The longest prefix of the cache that fits. Empty if there is none, or its layers are not plain."""
        if not self.tokens or not self._is_plain():
            return {}
        per_token = sum(layer.nbytes // layer.keys.shape[2] for layer in self._cache)
        length = min(len(self.tokens), max_bytes // per_token)
        # The buffers, (1, heads, room, width), also hold rewound text beyond `length`.
        tensors = {
            f"{part}.{index}": getattr(layer, part)[:, :, :length]
            for index, layer in enumerate(self._cache)
            for part in ("keys", "values")
        }
        tensors |= {"tokens": mx.array(self.tokens[:length]), "active_from": mx.array([self._active_from])}
        return tensors if length else {}

    def restore(self, snapshot: dict[str, mx.array]) -> None:
        """Take over a snapshot of the same network."""
        self.clear()
        self.tokens = cast(list[int], snapshot["tokens"].tolist())
        self._active_from = int(snapshot["active_from"][0])
        for index, layer in enumerate(self._cache):
            layer.state = snapshot[f"keys.{index}"], snapshot[f"values.{index}"], len(self.tokens)

    def _is_plain(self) -> bool:
        return all(type(layer) is KVCache for layer in self._cache)

    def _prepare(self, tokens: list[int], active_from: int) -> None:
        """Make the cache hold all but the last of `tokens`."""
        if self.context and len(tokens) > self.context:
            raise PagefaultError(f"That takes {len(tokens):,} tokens, and the model reads {self.context:,}.")
        last = len(tokens) - 1
        valid = last if active_from == self._active_from else min(last, active_from, self._active_from)
        self._rewind(min(self.holds(tokens), valid))
        self._active_from, self._ahead = active_from, None
        if len(self.tokens) < active_from:
            with adapter_off(self.network):
                self._prefill(tokens[:active_from])
        self._prefill(tokens[:last])

    def _prefill(self, tokens: list[int]) -> None:
        for start in range(len(self.tokens), len(tokens), self.chunk):
            self.between_chunks()
            self._extend(tokens[start : start + self.chunk], head=False)

    def _extend(self, tokens: list[int], *, head: bool) -> mx.array:
        with self._updating():
            logits: mx.array = self.network(mx.array([tokens]), cache=self._cache)
            # MLX is lazy, so asking only for the cache skips the output head.
            mx.eval(logits if head else [layer.state for layer in self._cache])
            self.tokens += tokens
        self.computed += len(tokens)
        return logits

    @contextmanager
    def _updating(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # Such as Ctrl-C. A half-updated cache would give wrong text silently.
            self.clear()
            raise

    def _rewind(self, length: int) -> None:
        if length == len(self.tokens):
            return
        if not can_trim_prompt_cache(self._cache):
            self.clear()
            return
        for layer in self._cache:
            layer.trim(len(self.tokens) - length)
            if type(layer) is KVCache and layer.keys.shape[2] > length + layer.step:
                # Or a short prompt would copy, and keep, the whole buffer of the long one that it forked.
                layer.keys, layer.values = layer.keys[:, :, :length], layer.values[:, :, :length]
        del self.tokens[length:]


def greedy_together(
    decoders: Sequence[Decoder], starts: Sequence[list[int]], limits: Sequence[int], stops: Collection[int]
) -> list[list[int]]:
    """Go on from each decoder's tokens and its start, to a stop token or its limit, the start included."""
    replies, by_number = [[] if start[-1] in stops else list(start) for start in starts], {}
    stream, endings = mx.default_stream(mx.default_device()), [[stop] for stop in stops]
    with closing(BatchGenerator(decoders[0].network, stop_tokens=endings, stream=stream)) as batch:
        for decoder, reply, limit in zip(decoders, replies, limits, strict=True):
            if 0 < len(reply) < limit:
                (number,) = batch.insert([list(reply)], [limit - len(reply)], [decoder.fork()._cache])
                by_number[number] = reply
        while steps := batch.next_generated():
            for step in steps:
                if step.finish_reason != "stop":
                    by_number[step.uid].append(step.token)
    return replies
