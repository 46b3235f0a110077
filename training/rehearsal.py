"""A dry run of the hardest step, so that a job fails before the user goes to bed."""

import json
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import mlx.core as mx
import psutil

from ..inference.generation import LocalModel
from ..kernel.files import read_text
from .run import Event, Job
from .supervisor import supervise


@dataclass(frozen=True)
class Rehearsal:
    step_seconds: float
    peak_memory: int
    answer_seconds: float  # Of a cold turn on that window.


def rehearse(job: Job) -> Rehearsal:
    """Train one step on the longest prepared window, save the adapter, load it and answer."""
    windows: dict[object, list[str]] = {}
    for line in read_text(job.data / "train.jsonl").split("\n")[:-1]:
        windows.setdefault(json.loads(line)["window"], []).append(line)
    longest = max(windows.values(), key=_characters)

    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch), Path(scratch) / "adapter"
        (data / "train.jsonl").write_text("\n".join(longest), "utf-8")
        (data / "valid.jsonl").write_text(longest[0], "utf-8")
        events: list[Event] = []
        settings = replace(job.settings, steps=1, hours=None, windows_per_step=1, validations=0)
        if not supervise(Job(data, out, settings), events.append)["finished"]:
            raise KeyboardInterrupt
        model = replace(LocalModel.open(adapter=out), max_tokens=16)
        started = time.monotonic()
        list(model.reply(json.loads(longest[0])["messages"][:-1]).pieces)
        answer_seconds = time.monotonic() - started
    del model
    mx.clear_cache()  # The trainer is another process, and needs this memory.
    step = next(event for event in events if event["event"] == "step")
    return Rehearsal(step["step_seconds"], step["peak_memory"], answer_seconds)


def _characters(lines: list[str]) -> int:
    """The shared part once, and each example's own question and reply."""
    examples = [[message["content"] for message in json.loads(line)["messages"]] for line in lines]
    return sum(map(len, examples[0][:-2])) + sum(len(text) for texts in examples for text in texts[-2:])


def power_warning() -> str | None:
    if (battery := psutil.sensors_battery()) is None:
        return None
    plug = "" if battery.power_plugged else f"You are on battery ({battery.percent:.0f}%): plug in. "
    return f"{plug}Leave the lid open, because a closed laptop sleeps."
