"""`pagefault train`: examples in, adapter out."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from .job_output import announce_preset, reporting
from .options import AsJson, Method, ModelName, PresetName, Seed, given
from .prepare import DEFAULT_DATA
from .terminal import note, print_json


def train(
    out: Annotated[
        Path | None, Option(help="The adapter's folder. Run again, an unfinished one resumes.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(help=f"A JSONL file, a folder with train.jsonl, or a Hub data set. Default: {DEFAULT_DATA}."),
    ] = None,
    model: ModelName = None,
    preset: PresetName = None,
    hours: Annotated[float | None, Option(help="Fit the schedule into this time.")] = None,
    steps: Annotated[int | None, Option(help="Train for exactly this many steps.")] = None,
    method: Method = None,
    learning_rate: Annotated[float | None, Option(help="At its peak. Default: the preset's.")] = None,
    windows_per_step: Annotated[int | None, Option(help="The batch size.")] = None,
    save_every: Annotated[int | None, Option(help="Steps between checkpoints.")] = None,
    recompute: Annotated[
        bool | None, Option(help="Save memory for a third more work. Default: if needed.")
    ] = None,
    seed: Seed = None,
    launch: Annotated[str, Option(help="Train on several Macs: arguments for mlx.launch, in quotes.")] = "",
    as_json: AsJson = False,
    epochs: Annotated[float | None, Option(help="Passes over the data.")] = None,
    max_tokens: Annotated[int | None, Option(help="The longest example that is accepted.")] = None,
    skip_long: Annotated[bool | None, Option("--skip-long", help="Leave longer examples out.")] = None,
    from_adapter: Annotated[Path | None, Option(help="Start from this adapter, ours or mlx-lm's.")] = None,
    config: Annotated[Path | None, Option(help="A YAML config of mlx_lm.lora. Flags override it.")] = None,
    report_to: Annotated[list[str] | None, Option(help="tensorboard or wandb. Repeat it for both.")] = None,
) -> None:
    """Train a QLoRA adapter on prepared examples, or on your own."""
    from ..inference.registry import offer
    from ..jobs.mlx_lm_config import MlxLmConfig, read_config
    from ..jobs.trackers import tracking
    from ..jobs.train import continuing, find_data, make_settings, train
    from ..training.run import Job

    saved = read_config(config) if config else MlxLmConfig()
    if saved.ignored:
        note(f"These settings of {config} have no effect here: {', '.join(saved.ignored)}.", "yellow")
    if not (out := out or saved.out):
        raise BadParameter("Name the adapter's folder.", param_hint="--out")
    flags = {
        "hours": hours,
        "steps": steps,
        "epochs": epochs,
        "method": method,
        "learning_rate": learning_rate,
        "windows_per_step": windows_per_step,
        "save_every": save_every,
        "recompute": recompute,
        "seed": seed,
        "max_tokens": max_tokens,
        "skip_long": skip_long,
    }
    changes, model = dict(saved.settings), model or saved.model
    if epochs:
        changes["steps"] = None
    if learning_rate:
        changes["lr_schedule"] = None
    if start := from_adapter or saved.start_from:
        changes |= continuing(start, model)
    settings = make_settings(announce_preset(preset, changes.pop("model", model)), **changes | given(flags))
    job = Job(find_data(data or saved.data or DEFAULT_DATA.resolve()), out, settings)
    with tracking(report_to or saved.report_to, job, saved.project) as track, reporting() as report:
        result = train(job, shlex.split(launch), report, track)
    note(f"{out} is {offer(out, experiment=True)}.")
    if as_json:
        print_json(result)
