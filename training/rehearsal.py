"""A dry run of the hardest step, so that a job fails before the user goes to bed."""

import json
import shutil
import time
from dataclasses import dataclass, replace
from statistics import fmean

import psutil

from ..inference.generation import LocalModel
from ..inference.loading import release_memory
from ..kernel.files import write_text
from .rows import Row, by_window, read_rows
from .run import Event, Job
from .supervisor import supervise


@dataclass(frozen=True)
class Rehearsal:
    step_seconds: float
    peak_memory: int
    answer_seconds: float  # Of a cold turn on that window.
    windows: int = 1  # In the training data.
    typical_share: float = 1.0  # The mean window's length over the longest's.


def rehearse(job: Job) -> Rehearsal:
    """Train on the longest prepared window, save the adapter, load it and answer.

    The second step and answer are timed, because the first ones also compile kernels.
    """
    windows = by_window(read_rows(job.data / "train.jsonl"))
    longest = max(windows, key=_characters)
    lines = [json.dumps(row.record) for row in longest]

    data = job.out / "rehearsal"  # It stays if the rehearsal fails, because the error points to its log.
    shutil.rmtree(data, ignore_errors=True)
    write_text(data / "train.jsonl", "\n".join(lines))
    write_text(data / "valid.jsonl", lines[0])
    events: list[Event] = []
    settings = replace(job.settings, steps=2, hours=None, windows_per_step=1, validations=0)
    if not supervise(Job(data, data / "adapter", settings), events.append)["finished"]:
        raise KeyboardInterrupt
    model = replace(LocalModel.open(adapter=data / "adapter"), max_tokens=16)
    list(replace(model, max_tokens=1).reply([{"role": "user", "content": "Hello"}]).pieces)
    started = time.monotonic()
    list(model.reply(longest[0].messages[:-1]).pieces)
    answer_seconds = time.monotonic() - started
    shutil.rmtree(data)
    del model
    release_memory()  # The trainer is another process, and needs this memory.
    step = next(event for event in reversed(events) if event["event"] == "step")
    typical = fmean(map(_characters, windows)) / _characters(longest)
    return Rehearsal(step["step_seconds"], step["peak_memory"], answer_seconds, len(windows), typical)


def _characters(rows: list[Row]) -> int:
    """The shared part once, and each example's own question and reply."""
    examples = [[message["content"] for message in row.messages] for row in rows]
    return sum(map(len, examples[0][:-2])) + sum(len(text) for texts in examples for text in texts[-2:])


def power_warning() -> str | None:
    if (battery := psutil.sensors_battery()) is None:
        return None
    plug = "" if battery.power_plugged else f"You are on battery ({battery.percent:.0f}%): plug in. "
    return f"{plug}Leave the lid open, because a closed laptop sleeps."
