"""A byte-level BPE tokenizer as GGUF metadata."""

import json
from typing import Any

from gguf import GGUFWriter, TokenType

from ...inference.chat_format import ChatFormat
from ...kernel import PagefaultError

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
_CASED_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
)
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

# GGUF holds only a name for how text is split before BPE, and a wrong name gives wrong tokens silently.
_PRE_TOKENIZERS = {
    ("bytes in words",): "gpt-2",
    ("digits", "bytes in words"): "smollm",
    (_WORDS + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES, "bytes"): "llama-bpe",
    (_WORDS + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES, "bytes"): "qwen2",
    (_CASED_WORDS + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES, "bytes"): "tekken",
}


def add_vocabulary(writer: GGUFWriter, chat: ChatFormat, size: int) -> None:
    # As loaded and not as saved, because transformers rebuilds some tokenizers its own way.
    definition = json.loads(chat.tokenizer.backend_tokenizer.to_str())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(definition))
    tokens, types = zip(*_tokens(definition, size), strict=True)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges([" ".join(pair) for pair in definition["model"]["merges"]])

    writer.add_add_bos_token(False)  # The template writes it.
    if chat.tokenizer.bos_token_id is not None:
        writer.add_bos_token_id(chat.tokenizer.bos_token_id)
    # llama.cpp has three places for tokens that end a reply, and Ollama's own engine reads a list.
    stops = stop_tokens(chat)
    places = writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id
    for add, token in zip(places, stops, strict=False):
        add(token)
    writer.add_array("tokenizer.ggml.eos_token_ids", stops)


def stop_tokens(chat: ChatFormat) -> list[int]:
    """The one that the adapter was taught comes first."""
    return [chat.end_of_turn, *sorted(chat.stop_tokens - {chat.end_of_turn, None})]


def _tokens(definition: dict[str, Any], size: int) -> list[tuple[str, TokenType]]:
    known = {index: (text, TokenType.NORMAL) for text, index in definition["model"]["vocab"].items()}
    for added in definition["added_tokens"]:
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        known[added["id"]] = added["content"], kind
    if max(known) >= size:
        raise PagefaultError(f"The base's tokenizer has {max(known) + 1:,} tokens, and its model {size:,}.")
    # Qwen's embedding has more rows than its tokenizer has tokens.
    return [known.get(index, (f"[PAD{index}]", TokenType.UNUSED)) for index in range(size)]


def _pre_tokenizer(definition: dict[str, Any]) -> str:
    steps = tuple(map(_describe, _steps(definition["pre_tokenizer"], "pretokenizers")))
    normalizers = {step["type"] for step in _steps(definition["normalizer"], "normalizers")}
    if definition["model"]["type"] != "BPE" or steps not in _PRE_TOKENIZERS or normalizers - {"NFC"}:
        raise PagefaultError(
            "The base's tokenizer is not a byte-level BPE like Llama 3's, Qwen's, SmolLM2's or Mistral "
            "Nemo's, so the whole model cannot be written. `--format gguf` writes the adapter alone."
        )
    return _PRE_TOKENIZERS[steps]


def _steps(stage: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    """A stage of a tokenizer is missing, or one step, or a sequence of steps."""
    return list(stage.get(key, [stage])) if stage else []


def _describe(step: dict[str, Any]) -> str:
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False, "use_regex": in_words}:
            return "bytes in words" if in_words else "bytes"
        case {"type": "Digits", "individual_digits": True}:
            return "digits"
        case {"type": "Split", "behavior": "Isolated", "invert": False, "pattern": {"Regex": str(pattern)}}:
            return pattern
    return "unknown"
