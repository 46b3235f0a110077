"""The models that an evaluation compares, with their replies saved."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .. import inference
from ..inference.endpoints import find_endpoint, is_remote
from ..inference.generation import LocalModel
from ..inference.hardware import this_machine
from ..inference.hub import model_folder
from ..inference.isolated import IsolatedModel
from ..inference.remote import RemoteModel
from ..inference.saved_cache import weights_key
from ..kernel.files import read_json
from .replies import SavedReplies

ANSWER_TOKENS = 64  # Room for a sentence with its working.
LONGEST_PROMPT = 32_000  # Tokens. An 8B's cache of them takes 4 GB.
_GENERATION_CODE = ("chat_format", "decoder", "drafts", "generation", "layers", "linux", "loading")


@dataclass
class CachedModel:
    """It is loaded only when it meets a prompt that it has not answered before."""

    model: str
    bits: int
    adapter: Path | None = None
    private: bool = False  # Its replies tell of someone's own chat, so none is written to disk.

    @property
    def longest_prompt(self) -> int:
        if is_remote(self.model):
            return LONGEST_PROMPT
        config = read_json(model_folder(self.model, weights=False) / "config.json")
        return min(LONGEST_PROMPT, config.get("max_position_embeddings") or LONGEST_PROMPT)

    @cached_property
    def _loaded(self) -> LocalModel | IsolatedModel:
        kind = IsolatedModel if this_machine().apple_silicon else LocalModel
        return kind.open(self.model, self.adapter, bits=self.bits)

    def at(self, threshold: float | None, max_tokens: int = ANSWER_TOKENS) -> SavedReplies:
        """The model at one fault threshold. Its replies are reused until weights or code change."""
        if is_remote(self.model):
            return remote_replies(self.model, private=self.private)
        code = [Path(inference.__file__).with_name(f"{name}.py") for name in _GENERATION_CODE]
        identity = {
            "weights": weights_key(self.model, self.adapter),
            "code": [hashlib.sha256(path.read_bytes()).hexdigest() for path in code],
            "settings": (self.bits, threshold is None, max_tokens),
        }
        return SavedReplies(
            None if self.private else identity,
            lambda: replace(self._loaded, threshold=threshold, max_tokens=max_tokens),
            threshold,
        )


def remote_replies(name: str, *, private: bool = False) -> SavedReplies:
    """With no short limit on a reply, because a hosted model's thinking counts towards it."""
    endpoint = find_endpoint(name)
    return SavedReplies(
        None if private else (endpoint.url, endpoint.model), lambda: RemoteModel.open(endpoint)
    )
