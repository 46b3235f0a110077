"""The Modelfile that makes Ollama prompt and decode the way that pagefault does."""

import math

from ...kernel import Window
from ...kernel.prompt import build_prompt
from .source import TunedModel
from .vocabulary import stop_tokens

_BESIDE_MEMORIES = 2048  # Tokens for the instructions, the question and the reply.


def modelfile(source: TunedModel, weights: str, card: str) -> str:
    empty = Window(prompt_version=source.manifest.prompt_version)
    lines = [
        f"FROM ./{weights}",
        f"TEMPLATE {_quoted(source.layout.go)}",
        f"SYSTEM {_quoted(build_prompt(empty, '')[0]['content'])}",
        f"PARAMETER num_ctx {context_size(source)}",
        "PARAMETER temperature 0",
        "PARAMETER repeat_penalty 1",  # An answer repeats the memories' words, and must not pay for it.
        *(f'PARAMETER stop "{source.chat.tokenizer.decode([token])}"' for token in stop_tokens(source.chat)),
        f"LICENSE {_quoted(card)}",
    ]
    return "\n".join(lines) + "\n"


def context_size(source: TunedModel) -> int:
    """Room for a fully reloaded window, which Ollama would otherwise cut without telling its client."""
    limits = source.manifest.limits
    memories = limits.tokens + limits.reloads * limits.reload_tokens
    wanted = math.ceil((memories + _BESIDE_MEMORIES) / 1024) * 1024
    return min(wanted, source.args.max_position_embeddings or wanted)


def _quoted(text: str) -> str:
    """A Modelfile has no escapes, so three quotes within the text would end it."""
    return '"""' + text.replace('"""', "'''") + '"""'
