"""The benchmarks of training and decoding."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from ..kernel import PagefaultError
from ..kernel.files import write_json
from .bench_output import CpuTime, Save, show_tables
from .job_output import announce_preset, reporting
from .options import DEFAULT_EMBEDDER, AsJson, Embedder, Locomo, ModelName, PresetName, unless_none
from .terminal import note, print_json


def time_to_quality(
    corpora: Annotated[Path, Option(help="The folder that holds Topical-Chat, as docs/data.md lists it.")],
    locomo: Locomo = None,
    model: ModelName = None,
    preset: PresetName = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    minutes: Annotated[float, Option(min=0.001, help="How long mlx-lm trains for.")] = 20,
    seeds: Annotated[int, Option(min=1, help="How many runs of each trainer.")] = 3,
    work: Annotated[
        Path | None, Option(help="Keep finished runs in this folder, and resume from it.")
    ] = None,
    cpu_time: CpuTime = False,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Time to mlx-lm's validation loss, with memory and decoding, as ratios. It takes hours."""
    from ..benchmarks.time_to_quality import report
    from ..jobs.prepare import load_locomo
    from ..jobs.train import make_settings

    settings = make_settings(announce_preset(preset, model))
    options = {"seconds": 60 * minutes, "cpu_time": cpu_time, "on_step": note}
    with TemporaryDirectory() as scratch:
        sets = report.comparisons(load_locomo(locomo), corpora, settings, work or Path(scratch), **options)
        results = report.run(settings.model, sets, seeds, unless_none(embedder), note)
    if save:
        write_json(save, results)
    if as_json:
        print_json(results)
    else:
        show_tables([report.table(results)], None, as_json=False)


def train(
    locomo: Locomo = None,
    model: ModelName = None,
    preset: PresetName = None,
    window: Annotated[str | None, Option(help="Use this preset's window. Default: 12 memories.")] = None,
    windows: Annotated[int, Option(min=1, help="How many shared windows to time.")] = 2,
    minutes: Annotated[float, Option(min=0, help="Also train each for this long, and compare losses.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Our trainer against mlx_lm.lora, side by side."""
    from ..benchmarks.train import LIMITS, run
    from ..inference.preset import choose_preset
    from ..jobs.prepare import load_locomo
    from ..jobs.train import make_settings

    settings = make_settings(announce_preset(preset, model))
    limits = choose_preset(window).window if window else LIMITS
    print_json(run(load_locomo(locomo), settings, limits, windows=windows, minutes=minutes))


def personal(
    adapter: Annotated[Path, Argument(help="The adapter that each personal tune starts from.")],
    corpora: Annotated[Path, Option(help="The folder of the public corpora that docs/data.md lists.")],
    work: Annotated[Path, Option(help="Keep the users' stores and figures here, and resume from them.")],
    user: Annotated[list[str] | None, Option(help="Only these users. Repeat it.")] = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """`tune --mine` for three users from public data: errors on later questions, and secrets learned."""
    from ..benchmarks.personal import run
    from ..benchmarks.personal_users import read_users

    users = {each.name: each for each in read_users(corpora)}
    if unknown := set(user or ()) - set(users):
        raise PagefaultError(f"The users are {', '.join(users)}, not {', '.join(sorted(unknown))}.")
    with reporting() as report:
        table = run(
            [users[name] for name in user or users], adapter, work, report, embedder=unless_none(embedder)
        )
    show_tables([table], save, as_json)


def shape_8b(
    steps: Annotated[int, Option(min=1, help="Training steps.")] = 2, as_json: AsJson = False
) -> None:
    """Train, save, load and generate at Llama 3.1 8B's shape, with random weights."""
    from ..benchmarks.shape_8b import run

    print_json(run(steps))


def prefill(
    model: ModelName = None,
    tokens: Annotated[int, Option(min=2, help="How long the prompt is.")] = 640,
    as_json: AsJson = False,
) -> None:
    """Tokens a second, reading and writing."""
    from ..benchmarks.prefill import run

    print_json(run(model, tokens))


def decoding(
    model: ModelName = None,
    adapter: Annotated[Path | None, Option(help="An adapter's folder.")] = None,
    repeats: Annotated[int, Option(min=1, help="How often each reply is timed.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Tokens a second on replies that quote a memory, against mlx-lm."""
    from ..benchmarks.decoding import run
    from ..inference.generation import LocalModel

    print_json(run(LocalModel.open(model, adapter), repeats))
