"""`pagefault doctor`: what this machine can train, before any large download."""

import shutil
from dataclasses import asdict

from .options import AsJson, ModelName, PresetName
from .prepare import announce_preset
from .terminal import duration, out, print_json
from .train import make_settings


def doctor(model: ModelName = None, preset: PresetName = None, as_json: AsJson = False) -> None:
    """Report this machine, the training plan, and its estimated memory and time."""
    from ..inference.hardware import GB, this_machine
    from ..training.plan import USABLE_MEMORY, Shape, memory_parts, step_seconds, typical_window

    machine, chosen = this_machine(), announce_preset(preset, model)
    settings = make_settings(chosen)
    shape = Shape.of(settings.model)
    parts = memory_parts(shape, settings, settings.max_tokens, metal=machine.apple_silicon)
    peak, disk = sum(parts.values()), shutil.disk_usage(".").free
    seconds = step_seconds(shape, settings, typical_window(chosen.window))
    hours = chosen.hours or settings.hours
    report = {
        "machine": asdict(machine) | {"free_disk": disk},
        "preset": chosen.name,
        "plan": asdict(settings),
        "estimated_memory": parts,
        "estimated_peak_memory": peak,
        "fits": peak <= USABLE_MEMORY * machine.memory,
        "estimated_step_seconds": seconds,
        "estimated_hours_per_1000_windows": seconds / 3.6,
        "hours": hours,
    }
    if as_json:
        print_json(report)
        return
    lora = settings.lora
    out.print(f"{machine.chip}, {machine.memory / GB:.0f} GB of memory, {disk / GB:.0f} GB of free disk")
    out.print(
        f"Plan: {shape.bits or settings.bits}-bit base, "
        f"rank {lora.rank} on {lora.layers} of {shape.layers} layers, "
        f"up to {settings.max_tokens:,} tokens, recomputation {'on' if settings.recompute else 'off'}"
    )
    out.print(
        f"Estimated peak memory: {peak / GB:.1f} GB, which {'fits' if report['fits'] else 'may not fit'}"
    )
    for name, size in parts.items():
        out.print(f"  {size / GB:5.1f} GB  {name}")
    out.print(f"Estimated speed: {duration(seconds)} a window, or {duration(seconds * 1000)} for 1,000")
    if hours:
        out.print(f"The schedule is fitted into {hours:g} h.")
