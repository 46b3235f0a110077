"""What a training run is asked to do."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import mlx.core as mx
from mlx_lm.tuner.utils import build_schedule

from ..inference.adapters import Lora, Method
from ..kernel import PagefaultError


@dataclass(frozen=True)
class LrSchedule:
    """One of `mlx.optimizers`' schedules, as mlx-lm's config names it."""

    name: Literal["cosine_decay", "exponential_decay", "linear_schedule", "step_decay"]
    arguments: list[float]
    warmup: int = 0
    warmup_init: float = 0.0

    def __post_init__(self) -> None:
        try:
            self.at(0)
        except (TypeError, ValueError, IndexError) as error:
            raise PagefaultError(f"The lr_schedule {self.name} cannot take {self.arguments}.") from error

    def at(self, step: int) -> float:
        return float(build_schedule(asdict(self))(mx.array(step)))


@dataclass(frozen=True)
class Hyperparameters:
    model: str
    bits: int  # For a base that is not quantized yet.
    lora: Lora
    learning_rate: float
    max_tokens: int  # Of one example. A longer one is never cut.

    # The run ends after `steps` if given, and otherwise after `epochs`. `hours` can end it sooner.
    epochs: float = 1.0
    steps: int | None = None
    hours: float | None = None

    method: Method = "lora"
    windows_per_step: int = 1
    decision_weight: float = 1.0
    topic_weight: float = 0.3
    seed: int = 0
    validations: int = 4
    valid_windows: int = 64

    save_every: int = 20
    recompute: bool | None = None  # Trade a third more work for memory. None: for the windows that need it.
    memory_share: float = 0.625  # To plan for: 10 GB of a 16 GB Mac, whose other programs need the rest.

    start_from: str | None = None  # An adapter whose weights the run begins with.
    skip_long: bool = False  # Leave out examples over `max_tokens`, rather than refuse them.
    lr_schedule: LrSchedule | None = None  # In place of the warm-up and straight decay of `learning_rate`.

    def __post_init__(self) -> None:
        sizes = (
            "learning_rate",
            "max_tokens",
            "epochs",
            "steps",
            "hours",
            "windows_per_step",
            "save_every",
            "memory_share",
        )
        lora = {name: value for name, value in asdict(self.lora).items() if name != "keys"}
        for name, value in [*((name, getattr(self, name)) for name in sizes), *lora.items()]:
            if value is not None and not 0 < value < math.inf:
                raise PagefaultError(f"The setting {name} must be above 0, not {value}.")
        if self.bits not in (4, 8, 16):
            raise PagefaultError(f"The setting bits must be 4, 8 or 16, not {self.bits}.")

    def identity(self) -> dict[str, Any]:
        """The settings that shape the weights, and so must not change when a run resumes."""
        fields = json.loads(json.dumps(asdict(self)))  # As a checkpoint holds them.
        return {k: v for k, v in fields.items() if k not in ("save_every", "recompute", "memory_share")}
