"""The models that an evaluation compares, with their replies saved."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from .. import inference
from ..inference.adapters import weights_file
from ..inference.endpoints import find_endpoint, is_remote
from ..inference.generation import LocalModel
from ..inference.hub import model_folder
from ..inference.remote import RemoteModel
from .replies import SavedReplies

ANSWER_TOKENS = 32  # Gold answers are a few words long.
_GENERATION_CODE = ("chat_format", "decoder", "generation", "layers", "linux", "loading")


@dataclass
class Contestant:
    model: str
    bits: int
    adapter: Path | None = None

    @cached_property
    def _loaded(self) -> LocalModel:
        return LocalModel.open(self.model, self.adapter, bits=self.bits)

    def at(self, threshold: float | None) -> SavedReplies:
        """The model at one fault threshold. Its replies are reused until weights or code change."""
        if is_remote(self.model):
            return remote_replies(self.model)
        files = sorted(file for file in model_folder(self.model).iterdir() if file.is_file())
        code = [Path(inference.__file__).with_name(f"{name}.py") for name in _GENERATION_CODE]
        contents = [*code, *([weights_file(self.adapter)] if self.adapter else [])]
        identity = {
            "base": [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files],
            "contents": [hashlib.sha256(path.read_bytes()).hexdigest() for path in contents],
            "settings": (self.bits, threshold, ANSWER_TOKENS, version("mlx"), version("mlx-lm")),
        }
        return SavedReplies(
            identity, lambda: replace(self._loaded, threshold=threshold, max_tokens=ANSWER_TOKENS)
        )


def remote_replies(name: str) -> SavedReplies:
    """With no short limit on a reply, because a hosted model's thinking counts towards it."""
    endpoint = find_endpoint(name)
    return SavedReplies((endpoint.url, endpoint.model), lambda: RemoteModel.open(endpoint))
