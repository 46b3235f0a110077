"""Sending a run's metrics to TensorBoard or Weights & Biases, each of which is an extra."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from ..kernel import PagefaultError
from ..training.run import Event, Job

Log = Callable[[int, dict[str, float]], None]  # A step and its metrics.


@contextmanager
def tracking(names: Sequence[str], job: Job, project: str | None = None) -> Iterator[Callable[[Event], None]]:
    """A function that takes the trainer's events. Only settings and numbers are sent, never examples."""
    if unknown := [name for name in names if name not in _TRACKERS]:
        raise PagefaultError(f"There is no tracker {unknown[0]!r}. Choose from {', '.join(_TRACKERS)}.")
    with ExitStack() as stack:
        logs = [stack.enter_context(_TRACKERS[name](job, project or "pagefault")) for name in names]

        def track(event: Event) -> None:
            if event["event"] in ("step", "validation"):
                metrics = {k: v for k, v in event.items() if k != "step" and isinstance(v, int | float)}
                for log in logs:
                    log(event["step"], metrics)

        yield track


@contextmanager
def _tensorboard(job: Job, project: str) -> Iterator[Log]:
    with _extra("tensorboardX", "tensorboard").SummaryWriter(str(job.out / "tensorboard")) as writer:

        def log(step: int, metrics: dict[str, float]) -> None:
            for name, value in metrics.items():
                writer.add_scalar(name, value, step)

        yield log


@contextmanager
def _wandb(job: Job, project: str) -> Iterator[Log]:
    wandb = _extra("wandb", "wandb")
    job.out.mkdir(parents=True, exist_ok=True)
    try:
        run = wandb.init(project=project, name=job.out.name, dir=job.out, config=job.settings.identity())
    except wandb.Error as error:
        raise PagefaultError(f"Weights & Biases did not start: {error}") from error
    with run:
        yield lambda step, metrics: run.log(metrics, step=step)


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise PagefaultError(f"Reporting to {extra} needs the package {module}. Install it.") from error


_TRACKERS = {"tensorboard": _tensorboard, "wandb": _wandb}
