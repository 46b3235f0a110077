"""The benchmarks of training and decoding, and those that score an adapter."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from ..kernel import PagefaultError
from ..kernel.files import write_json
from .bench_output import CpuTime, Save, show_tables
from .job_output import announce_preset, reporting
from .options import DEFAULT_EMBEDDER, AsJson, Embedder, Errata, Locomo, ModelName, PresetName, unless_none
from .prepare import DEFAULT_DATA
from .terminal import counting, note, print_json


def time_to_quality(
    corpora: Annotated[Path, Option(help="The folder that holds Topical-Chat, as docs/data.md lists it.")],
    locomo: Locomo = None,
    model: ModelName = None,
    preset: PresetName = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    minutes: Annotated[float, Option(min=0.001, help="How long mlx-lm trains for.")] = 20,
    seeds: Annotated[int, Option(min=1)] = 3,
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


def decisions(
    adapter: Path,
    data: Annotated[Path, Option(help="A folder with valid.jsonl.")] = DEFAULT_DATA,
    limit: Annotated[int, Option(min=1, help="At most this many rows of each kind.")] = 80,
    kind: Annotated[list[str] | None, Option(help="Only these kinds. Repeat it.")] = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """How well an adapter's first token tells faults from answers, on validation rows."""
    from ..benchmarks.decisions import draw, run
    from ..inference.generation import LocalModel

    drawn = draw(data, limit, kind or ())
    with counting("Deciding", len(drawn)) as tick:
        table = run(LocalModel.open(adapter=adapter), drawn, tick)
    show_tables([table], save, as_json)


def topics(
    locomo: Locomo = None,
    errata: Errata = None,
    preset: PresetName = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """How often a reload on the topic that we teach brings the evidence back, on validation."""
    from ..benchmarks.topics import run
    from ..data_prep.recipe import split_conversations
    from ..inference.chat_format import ChatFormat
    from ..jobs.prepare import cached_embedder, load_locomo, make_recipe

    chosen = announce_preset(preset, None)
    _, valid = split_conversations(load_locomo(locomo, errata), make_recipe(chosen))
    table = run(
        valid, chosen.window, cached_embedder(unless_none(embedder)), ChatFormat(chosen.model).count_tokens
    )
    show_tables([table], None, as_json)


def sums(
    adapter: Path,
    chats: Annotated[int, Option(min=1, help="Each has two sums and a plain fact.")] = 30,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Sums over remembered values: base against tuned, with the calculator off and on."""
    from ..benchmarks.sums import run, sums_to_ask
    from ..evaluation.models import CachedModel
    from ..inference.adapters import read_manifest
    from ..inference.profiles import adapter_profile

    manifest = read_manifest(adapter)
    base = (manifest.base_model, manifest.bits)
    models = {
        "base": CachedModel(*base).at(None),
        "tuned": CachedModel(*base, adapter).at(manifest.fault_threshold),
    }
    eval_set = sums_to_ask(chats, adapter_profile(adapter))
    with counting("Asking", 4 * len(eval_set.questions)) as tick:
        table = run(eval_set, models, tick)
    show_tables([table], save, as_json)


def sizes(
    adapters: list[Path],
    limit: Annotated[int, Option(min=1, help="How many questions.")] = 200,
    embedder: Embedder = DEFAULT_EMBEDDER,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Each adapter and its untuned base model, on the same everyday questions."""
    from ..benchmarks.sizes import run
    from ..jobs.prepare import cached_embedder

    with counting("Asking", 2 * limit * len(adapters)) as tick:
        table = run(adapters, limit, cached_embedder(unless_none(embedder)), tick)
    show_tables([table], save, as_json)


def drift(
    adapter: Path,
    limit: Annotated[int, Option(min=1, help="How many messages.")] = 30,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """An adapter's loss on its base model's own replies to ordinary messages."""
    from ..benchmarks.drift import messages, run
    from ..inference.generation import LocalModel

    asked = messages(limit)
    with counting("Replying", len(asked)) as tick:
        table = run(LocalModel.open(adapter=adapter), asked, tick)
    show_tables([table], save, as_json)


def personal(
    adapter: Path,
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


def shape_8b(steps: Annotated[int, Option(min=1)] = 2, as_json: AsJson = False) -> None:
    """Train, save, load and generate at Llama 3.1 8B's shape, with random weights."""
    from ..benchmarks.shape_8b import run

    print_json(run(steps))


def prefill(
    model: ModelName = None, tokens: Annotated[int, Option(min=2)] = 640, as_json: AsJson = False
) -> None:
    """Tokens a second, reading and writing."""
    from ..benchmarks.prefill import run

    print_json(run(model, tokens))


def decoding(
    model: ModelName = None,
    adapter: Annotated[Path | None, Option(help="An adapter's folder.")] = None,
    repeats: Annotated[int, Option(min=1)] = 3,
    as_json: AsJson = False,
) -> None:
    """Tokens a second on replies that quote a memory, against mlx-lm."""
    from ..benchmarks.decoding import run
    from ..inference.generation import LocalModel

    print_json(run(LocalModel.open(model, adapter), repeats))
