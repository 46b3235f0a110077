"""From messages to token ids, the same way for training and for generation."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from jinja2 import TemplateError
from mlx_lm.utils import common_prefix_len, load_config, load_tokenizer

from ..kernel import PagefaultError
from ..kernel.prompt import Message
from ..kernel.protocol import fault_line
from ..kernel.text.encoding import well_formed
from .hub import model_folder

THINK, THINK_END = "<think>", "</think>"

_SLOT = "\ue000"  # Around a message's number, it stands in for the text while the template runs.
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_CUT = "\ufdd0"  # A noncharacter, which Unicode keeps for such use.
# Llama 3's and SmolLM3's templates add dates of their own, which leak into answers about dates.
_INJECTED_DATE = re.compile(r"((Cutting Knowledge|Knowledge Cutoff) Date: .*\n)?Today Date: .*\n+")


class ChatFormat:
    """A model's tokenizer and chat template. Message text never becomes a control token."""

    def __init__(self, model: str, *, close_thinking: bool = True, needs_template: bool = True) -> None:
        """Some templates always open a thinking block. Closing it makes the first token the decision."""
        self.model, self.close_thinking = model, close_thinking
        folder = model_folder(model, weights=False)
        try:
            self.tokenizer = load_tokenizer(folder, eos_token_ids=load_config(folder).get("eos_token_id"))
        except Exception as error:  # The tokenizers library raises plain Exceptions.
            cause = " ".join(str(error).split())[:200]
            raise PagefaultError(f"The tokenizer of {model!r} cannot be loaded: {cause}") from error
        controls = [token for token in self.tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        self.frames = cache(self._render_frames)

        self.marker = self.encode_text(fault_line("").strip())
        templated = needs_template or self.tokenizer.chat_template
        closing = self.frames(("user", "assistant"), False)[-1] if templated else ""
        self.end_of_turn: int = (self._encode(closing.strip()) or [self.tokenizer.eos_token_id])[0]
        self.stop_tokens = {self.end_of_turn, self.tokenizer.eos_token_id, *self.tokenizer.eos_token_ids}

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the same messages could give other tokens."""
        definition = self.tokenizer.backend_tokenizer.to_str() + str(self.tokenizer.chat_template)
        return hashlib.sha256(definition.encode()).hexdigest()[:16]

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]:
        frames = self.frames(tuple(message["role"] for message in messages), True)
        chunks = [frames[0]]
        for message, frame in zip(messages, frames[1:], strict=True):
            first, *rest = self._break_controls(message["content"].strip())
            chunks[-1] += first
            chunks += rest
            chunks[-1] += frame
        return [token for chunk in chunks for token in self._encode(chunk)]

    def last_turn_start(self, messages: Sequence[Message]) -> int:
        """How many of the prompt's tokens come before the text of its last message."""
        emptied = [*messages[:-1], Message(role=messages[-1]["role"], content="")]
        return int(common_prefix_len(self.encode_prompt(messages), self.encode_prompt(emptied)))

    def encode_reply(self, text: str) -> list[int]:
        return [*self.encode_text(text.strip()), self.end_of_turn]

    def encode_text(self, text: str) -> list[int]:
        return [token for chunk in self._break_controls(text) for token in self._encode(chunk)]

    def encode_document(self, text: str) -> list[int]:
        """A whole text from BOS to EOS. It may be a chat that is already written out, so controls stay."""
        tokens = list(self.tokenizer.backend_tokenizer.encode(well_formed(text)).ids)
        if tokens[:2] == [self.tokenizer.bos_token_id] * 2:
            del tokens[0]
        ended = len(tokens) > 1 and tokens[-1] == self.tokenizer.eos_token_id
        return tokens if ended else [*tokens, self.tokenizer.eos_token_id]

    def render(self, messages: Sequence[Any], tools: Any, *, prompt: bool, thinking: bool = False) -> str:
        """Messages of any shape through the template itself, as text for `encode_rendered`."""
        try:
            text = self._template(self.escape(list(messages)), self.escape(tools or None), prompt, thinking)
        except (TemplateError, TypeError, ValueError) as error:
            raise PagefaultError(f"The model's chat template refuses this conversation: {error}") from error
        return text if thinking or not prompt else _closed(text)

    def escape(self, value: Any) -> Any:
        """Mark where `encode_rendered` must cut each string of a JSON value, to keep it text."""
        if isinstance(value, dict):
            return {self.escape(key): self.escape(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.escape(each) for each in value]
        return _CUT.join(self._break_controls(value)) if isinstance(value, str) else value

    def encode_rendered(self, text: str) -> list[int]:
        return [token for chunk in text.split(_CUT) for token in self._encode(chunk)]

    def count_tokens(self, text: str) -> int:
        return len(self.encode_text(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.backend_tokenizer.decode(tokens, skip_special_tokens=True))

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """`decode`, with a piece for each token. A piece is empty while a character is incomplete."""
        text, added = self.tokenizer.detokenizer, self.tokenizer.added_tokens_decoder
        for token in after:  # Or the first piece would lose its leading space.
            text.add_token(token)
        _ = text.last_segment
        for token in tokens:
            if token not in added or not added[token].special:
                text.add_token(token)
            yield text.last_segment

    def _encode(self, text: str) -> list[int]:
        # The template already holds the BOS token. A lone surrogate would crash the tokenizer.
        text = well_formed(text)
        return list(self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids)

    def _break_controls(self, text: str) -> list[str]:
        """Cut inside anything spelled like a control token, so that no chunk holds one whole."""
        cuts = [match.start() + 1 for match in self._control.finditer(text)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]

    def _render_frames(self, roles: tuple[str, ...], prompt: bool) -> list[str]:
        """What the template puts before, between and after the messages' texts."""
        slots = [{"role": role, "content": f"{_SLOT}{n}{_SLOT}"} for n, role in enumerate(roles)]
        try:
            text = self._template(slots, None, prompt, thinking=False)
        except TemplateError:
            text = ""
        parts = (self._answering(text) if prompt and self.close_thinking else text).split(_SLOT)
        if parts[1::2] == [str(n) for n in range(len(roles))]:
            return list(parts[::2])
        if roles[0] != "system":
            raise PagefaultError("The model's chat template cannot render this conversation.")
        # Some templates have no system role, or move it to the last turn. Here it leads the first instead.
        first, *rest = self.frames(roles[1:], prompt)
        return [first, "\n\n", *rest]

    def _template(self, messages: Sequence[Any], tools: Any, prompt: bool, thinking: bool) -> str:
        if not self.tokenizer.chat_template:
            raise PagefaultError(
                f"Model {self.model!r} has no chat template. Use an instruction-tuned model."
            )
        text = self.tokenizer.apply_chat_template(
            messages, tools=tools, tokenize=False, add_generation_prompt=prompt, enable_thinking=thinking
        )
        return _INJECTED_DATE.sub("", text, count=1)

    def _answering(self, prompt: str) -> str:
        """A prompt after which the model answers at once. gpt-oss does so in a channel of its own."""
        return prompt + _FINAL_CHANNEL if prompt.endswith("<|start|>assistant") else _closed(prompt)


def _closed(prompt: str) -> str:
    return f"{prompt.rstrip()}\n\n{THINK_END}\n\n" if prompt.rstrip().endswith(THINK) else prompt
