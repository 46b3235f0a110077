"""How a model is spoken to. Data prep, training, calibration, evaluation and chat all follow its profile."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .errors import PagefaultError
from .handlers import Handler
from .prompt import DEFAULT_VERSION, prompt_format
from .window import CountTokens

NEVER_FAULT = 2.0  # As a threshold. At 1, a model that is certain would still fault.


@dataclass(frozen=True)
class Limits:
    """The size of a window. `memories` and `tokens` bound the first page, and each reload adds to them."""

    memories: int = 30
    tokens: int = 3000
    reloads: int = 2
    reload_memories: int = 6
    reload_tokens: int = 400
    highlight: bool = False  # Whether the best memory is repeated beside the question. See `highlight.py`.
    chat_tokens: int = 0  # How far a chat's earlier turns stay loaded, with their pages. See `resident.py`.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < (least := int(name == "tokens")):
                raise PagefaultError(f"A window's {name} must be at least {least}, not {value}.")


@dataclass(frozen=True)
class Profile:
    """An adapter's profile is in its manifest, and an untuned model's in its preset."""

    prompt_version: int = DEFAULT_VERSION
    limits: Limits = field(default_factory=Limits)
    count_tokens: CountTokens | None = None  # None where its tokenizer is not at hand.
    threshold: float | None = None  # The fault probability from which it faults. None: as it writes.
    scope: str | None = None  # Of a personal adapter, which answers in no other.

    def __post_init__(self) -> None:
        prompt_format(self.prompt_version)
        check_threshold(self.threshold)

    def handlers(self, asked: Sequence[Handler]) -> Sequence[Handler]:
        """Those that were asked for, and the calculator for an adapter that learned its sums with one."""
        if self.threshold is None or not prompt_format(self.prompt_version).calculator:
            return asked
        from .calculator import CALCULATOR  # Late, because it brings dateutil.

        return [CALCULATOR, *(handler for handler in asked if handler.marker != CALCULATOR.marker)]


def check_threshold(threshold: float | None) -> None:
    if threshold not in (None, NEVER_FAULT) and not 0 <= (threshold or 0) <= 1:
        raise PagefaultError(f"A fault threshold must be from 0 to 1, not {threshold}.")


def profile_of(model: object, limits: Limits | None = None) -> Profile:
    """The model's own or else the default, with `limits` in place of its own if they are given."""
    profile = getattr(model, "profile", None) or Profile()
    return replace(profile, limits=limits or profile.limits)
