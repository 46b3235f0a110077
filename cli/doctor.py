"""`pagefault doctor`: what this machine can train, before any large download."""

import shutil
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from ..jobs.progress import duration
from .job_output import announce_preset
from .options import AsJson, ModelName, PresetName
from .terminal import out, print_json

if TYPE_CHECKING:
    from ..training.settings import Hyperparameters


def doctor(
    model: ModelName = None,
    preset: PresetName = None,
    as_json: AsJson = False,
    self_test: Annotated[
        bool, Option("--self-test", help="Check this machine's arithmetic instead. It downloads nothing.")
    ] = False,
) -> None:
    """Report this machine, the training plan, and its estimated memory and time."""
    if self_test:
        raise Exit(0 if _self_test(as_json) else 1)

    from ..inference.hardware import GB, this_machine
    from ..inference.layers import is_plain_decoder
    from ..inference.loading import open_skeleton
    from ..jobs.train import make_settings
    from ..training.examples import SharedWindow
    from ..training.plan import MemoryPlan, ModelShape, memory_parts, step_seconds, typical_window

    machine, chosen = this_machine(), announce_preset(preset, model)
    settings = make_settings(chosen)
    if not is_plain_decoder(open_skeleton(settings.model)):
        _without_estimates(settings, as_json)
        return
    shape = ModelShape.of(settings.model)
    longest = SharedWindow([0] * settings.max_tokens, [])
    settings = replace(settings, recompute=MemoryPlan(shape, settings, machine).recomputes(longest))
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
        "fits": peak <= settings.memory_share * machine.memory,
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
        f"up to {settings.max_tokens:,} tokens, "
        f"recomputation {'on for long windows' if settings.recompute else 'off'}"
    )
    out.print(
        f"Estimated peak memory: {peak / GB:.1f} GB, which {'fits' if report['fits'] else 'may not fit'}"
    )
    for name, size in parts.items():
        out.print(f"  {size / GB:5.1f} GB  {name}")
    out.print(f"Estimated speed: {duration(seconds)} a window, or {duration(seconds * 1000)} for 1,000")
    if hours:
        out.print(f"The schedule is fitted into {hours:g} h.")


def _without_estimates(settings: "Hyperparameters", as_json: bool) -> None:
    if as_json:
        print_json({"plan": asdict(settings)})
    else:
        out.print(
            f"Plan: the plain path, rank {settings.lora.rank} on {settings.lora.layers} layers. "
            "Memory and time are estimated only for Llama's kind, and a tune's rehearsal measures them."
        )


def _self_test(as_json: bool) -> bool:
    """Each line is printed as it comes, so that a crash still shows how far it got."""
    from ..jobs.self_test import describe_machine, run_checks

    machine, results = describe_machine(), []
    if not as_json:
        print(*(f"{name}: {value}" for name, value in machine.items()), sep="\n", end="\n\n", flush=True)
    for result in run_checks():
        results.append(result)
        if not as_json:
            print(f"{'ok  ' if result.passed else 'FAIL'}  {result.name}: {result.details}", flush=True)
    passed = sum(result.passed for result in results)
    if as_json:
        print_json({"machine": machine, "checks": list(map(asdict, results))})
    else:
        print(f"\n{passed} of {len(results)} passed.")
    return passed == len(results)
