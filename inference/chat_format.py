"""From messages to token ids, the same way for training and for generation."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache, cached_property

from jinja2 import TemplateError
from mlx_lm.utils import common_prefix_len, load_config, load_tokenizer

from ..kernel import PagefaultError
from ..kernel.prompt import Message
from ..kernel.protocol import fault_line
from .hub import model_folder

_SLOT = "\ue000"  # Around a message's number, it stands in for the text while the template runs.
# Llama 3 templates add a date of their own, which leaks into answers about dates.
_INJECTED_DATE = re.compile(r"(Cutting Knowledge Date: .*\n)?Today Date: .*\n+")


class ChatFormat:
    """A model's tokenizer and chat template. Message text never becomes a control token."""

    def __init__(self, model: str) -> None:
        folder = model_folder(model, weights=False)
        try:
            self.tokenizer = load_tokenizer(folder, eos_token_ids=load_config(folder).get("eos_token_id"))
        except Exception as error:  # The tokenizers library raises plain Exceptions.
            cause = " ".join(str(error).split())[:200]
            raise PagefaultError(f"The tokenizer of {model!r} cannot be loaded: {cause}") from error
        if not self.tokenizer.chat_template:
            raise PagefaultError(f"Model {model!r} has no chat template. Use an instruction-tuned model.")
        controls = [token for token in self.tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        self.frames = cache(self._render_frames)

        self.marker = self.encode_text(fault_line("").strip())
        closing = self.frames(("user", "assistant"), False)[-1]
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

    def count_tokens(self, text: str) -> int:
        return len(self.encode_text(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _encode(self, text: str) -> list[int]:
        # The template already holds the BOS token. A lone surrogate would crash the tokenizer.
        text = text.encode(errors="replace").decode()
        return list(self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids)

    def _break_controls(self, text: str) -> list[str]:
        """Cut inside anything spelled like a control token, so that no chunk holds one whole."""
        cuts = [match.start() + 1 for match in self._control.finditer(text)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]

    def _render_frames(self, roles: tuple[str, ...], prompt: bool) -> list[str]:
        """What the template puts before, between and after the messages' texts."""
        try:
            text = self.tokenizer.apply_chat_template(
                [{"role": role, "content": f"{_SLOT}{n}{_SLOT}"} for n, role in enumerate(roles)],
                tokenize=False,
                add_generation_prompt=prompt,
                enable_thinking=False,
            )
        except TemplateError:
            text = ""
        parts = _INJECTED_DATE.sub("", text).split(_SLOT)
        if parts[1::2] == [str(n) for n in range(len(roles))]:
            return list(parts[::2])
        if roles[0] != "system":
            raise PagefaultError("The model's chat template cannot render this conversation.")
        # Some templates have no system role, or move it to the last turn. Here it leads the first instead.
        first, *rest = self.frames(roles[1:], prompt)
        return [first, "\n\n", *rest]
