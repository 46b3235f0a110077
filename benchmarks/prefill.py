"""How fast a model reads a window and writes a reply on this machine."""

import timeit
from typing import Any

from ..inference.generation import LocalModel
from ..inference.hardware import this_machine

_REPLY_TOKENS = 16


def run(model: str | None, tokens: int) -> dict[str, Any]:
    local = LocalModel.open(model)
    decoder, prompt = local.decoder, [n % 256 for n in range(tokens + _REPLY_TOKENS)]
    prefill = min(timeit.repeat(lambda: decoder.logits(prompt[:tokens]), decoder.clear, number=1, repeat=4))
    decode = timeit.timeit(lambda: decoder.logits(prompt[: len(decoder.tokens) + 1]), number=_REPLY_TOKENS)
    return {
        "machine": this_machine().chip,
        "model": local.name,
        "prefill_tokens_per_second": tokens / prefill,
        "reply_tokens_per_second": _REPLY_TOKENS / decode,
    }
