"""Examples in, adapter out: the trainer runs in a supervised child process."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ..inference.hardware import GB
from ..inference.hub import download_size, model_folder
from ..inference.loading import open_skeleton
from ..inference.preset import Preset
from ..kernel.validation import validate
from ..training.hub_data import HubData, fetch
from ..training.plan import plan
from ..training.run import Event, Job
from ..training.settings import Hyperparameters
from ..training.start import read_start
from ..training.supervisor import keep_awake, supervise
from .progress import Note, Progress, Report, duration, silent


def make_settings(preset: Preset, **changes: Any) -> Hyperparameters:
    fields = {"model": preset.model, "bits": preset.bits} | preset.train
    if changes.get("steps") is not None:
        fields.pop("hours", None)  # The preset's clock must not cut a count that the user asked for.
    return plan(validate(Hyperparameters, fields | changes, "The preset's [train]"))


def continuing(adapter: Path, model: str | None = None) -> dict[str, Any]:
    """Changes for `make_settings` that train an adapter further. It fixes the base and its own shape."""
    start = read_start(adapter := adapter.expanduser().resolve())
    if model and start.manifest:
        start.manifest.check_base(model)
    return start.settings | ({"model": model} if model else {}) | {"start_from": str(adapter)}


def find_data(data: Path | str | Sequence[HubData]) -> Path:
    """A local file or folder, or else data sets on the Hub, which are written out in the cache."""
    if not isinstance(data, Path | str):
        return fetch(data)
    path = Path(data).expanduser()
    on_hub = (
        len(path.parts) == 2
        and not path.is_absolute()
        and not path.parent.exists()
        and path.suffix != ".jsonl"
    )
    return fetch([HubData(str(data))]) if on_hub else path.resolve()


def download(model: str, report: Report = silent) -> None:
    """In this process, where the hub's client can show its progress. The trainer's output goes to a log."""
    open_skeleton(model)
    if size := download_size(model):
        report(Note(f"Downloading {model}: {size / GB:.1f} GB, once."))
        model_folder(model)


def train(
    job: Job,
    launch: Sequence[str] = (),
    report: Report = silent,
    track: Callable[[Event], None] = lambda event: None,
) -> Event:
    """If it is interrupted, it saves a checkpoint and then raises `KeyboardInterrupt`."""
    keep_awake()
    download(job.settings.model, report)
    recent: deque[Event] = deque(maxlen=20)

    def relay(event: Event) -> None:
        track(event)
        if event["event"] == "step":
            recent.append(event)
            report(Progress("Training", event["progress"], _describe_steps(recent)))
        elif line := _describe(event):
            report(Note(line))

    report(Progress("Training", 0))
    result = supervise(job, relay, launch)
    if not result["finished"]:
        report(Note(f"Saved at step {result['steps']}. The same command goes on from there.", warning=True))
        raise KeyboardInterrupt
    report(Note(f"Trained {result['steps']} steps in {duration(result['seconds'])}."))
    return result


def _describe_steps(steps: Sequence[Event]) -> str:
    last = steps[-1]
    losses = [step["loss"] for step in steps if step["loss"] is not None]
    speed = sum(step["tokens"] for step in steps) / sum(step["step_seconds"] for step in steps)
    return (
        f"step {last['step']}, loss {fmean(losses or [float('nan')]):.3f}, {speed:.0f} tokens/s, "
        f"{last['peak_memory'] / 2**30:.1f} GB, {duration(last['seconds_left'])} left"
    )


def _describe(event: Event) -> str | None:
    if event["event"] == "crash":
        return f"The trainer crashed: {event['cause']}."
    if event["event"] == "start" and event["resumed_from"]:
        return f"Resuming from step {event['resumed_from']}."
    if event["event"] == "start":
        skipped = f", and {event['skipped']:,} left out as too long" if event["skipped"] else ""
        return f"{event['windows']:,} sequences to train on, {event['valid_windows']:,} held out{skipped}."
    if event["event"] == "validation":
        faults = f", fault AUROC {event['auroc']:.2f}" if "auroc" in event else ""
        return f"Validation at step {event['step']}: loss {event['valid_loss']:.3f}{faults}"
    return None
