"""`pagefault bench recall`, `everyday`, `page`, `code`, `eviction` and `refit`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..kernel import PagefaultError
from ..kernel.window import CountTokens, estimate_tokens
from .bench_output import Corpora, Save, show_tables
from .options import DEFAULT_EMBEDDER, Adapter, AsJson, Embedder, Locomo, ModelName, unless_none
from .terminal import note

if TYPE_CHECKING:
    from ..data_prep.conversation import Conversation
    from ..kernel.paging.models import Embedder as Encoder

app = Typer()

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"

LongMemEval = Annotated[
    Path | None,
    Option(envvar="PAGEFAULT_LONGMEMEVAL", help="LongMemEval-S, or a slice of it. Default: none."),
]
Sizes = Annotated[list[int] | None, Option(min=1, help="Messages in the timed store. Repeat it.")]
Tokenizer = Annotated[str, Option(help="The model whose tokens the budget counts, or 'none' to estimate.")]


@app.command()
def recall(
    locomo: Locomo = None,
    longmemeval: LongMemEval = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    tokenizer: Tokenizer = TOKENIZER,
    ablation: Annotated[bool, Option(help="Also rank blind to each signal in turn.")] = True,
    held_out: Annotated[bool, Option("--held-out", help="Only score the shipped weights on conv 0.")] = False,
    save: Save = None,
    as_json: AsJson = False,
    corpora: Corpora = None,
) -> None:
    """Evidence recall beside BM25, dense and hybrid baselines, with reloads and ablations."""
    from ..benchmarks import recall
    from ..evaluation import trials

    encoder, count = _embedder(embedder), _counter(tokenizer)
    if held_out:
        tables = recall.run({trials.LOCOMO: _read(locomo, None)[0][:1]}, encoder, count, shipped=True)
    else:
        _, sources = trials.divide(_sources(locomo, longmemeval, corpora))
        tables = recall.run(sources, encoder, count, ablate=ablation, on_step=note)
    show_tables(tables, save, as_json)


@app.command()
def everyday(
    locomo: Locomo = None,
    longmemeval: LongMemEval = None,
    corpora: Corpora = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    tokenizer: Tokenizer = TOKENIZER,
    size: Sizes = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """How the pager does on what it was not fitted on, in one table: best hits, changes, recall and time."""
    from ..benchmarks import scorecard
    from ..evaluation.trials import divide

    tables = scorecard.run(
        divide(_sources(locomo, longmemeval, corpora))[1],
        _embedder(embedder),
        _counter(tokenizer),
        corpora=corpora,
        sizes=size or scorecard.SIZES,
        on_step=note,
    )
    show_tables(tables, save, as_json)


@app.command()
def refit(
    locomo: Locomo = None,
    longmemeval: LongMemEval = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    to: Annotated[Path | None, Option("--out", help="Default: the weights that the package ships.")] = None,
    corpora: Corpora = None,
) -> None:
    """Tune the embedder, and fit the pager's ranker and linker."""
    from ..jobs.refit import refit
    from ..kernel.paging.ranker import WEIGHTS

    if None in (longmemeval, corpora) and to is None:
        raise PagefaultError(
            "Without --longmemeval and --corpora the weights would forget long replies and people's own "
            "questions. Give both, or --out."
        )
    refit(_sources(locomo, longmemeval, corpora), unless_none(embedder), to or WEIGHTS, note)
    note(f"Wrote {to or WEIGHTS}.")


@app.command()
def page(
    size: Sizes = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """The time and memory of paging and adding, as the store grows."""
    from ..benchmarks.paging_speed import SIZES, run
    from ..inference.embedder import load_embedder

    encoder = load_embedder(embedder) if unless_none(embedder) else None  # Not cached, since it is timed.
    show_tables(run(size or SIZES, encoder, note), save, as_json)


@app.command()
def code(
    folder: Annotated[Path | None, Argument(help="Python code. Default: the installed mlx-lm.")] = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    tokenizer: Tokenizer = TOKENIZER,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Whether questions about a code base load the right function."""
    from importlib.metadata import distribution

    from ..benchmarks.code_recall import run

    folder = folder or Path(str(distribution("mlx-lm").locate_file("mlx_lm")))
    show_tables(run(folder, _embedder(embedder), _counter(tokenizer)), save, as_json)


@app.command()
def eviction(
    seeds: Annotated[int, Option(min=1, help="How many made-up chats.")] = 20,
    embedder: Embedder = DEFAULT_EMBEDDER,
    tokenizer: Tokenizer = TOKENIZER,
    model: ModelName = None,
    adapter: Adapter = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Whether facts come back after leaving a 500-token window. With --model or --adapter, answers too."""
    from ..benchmarks.eviction import run

    if model or adapter:
        from ..inference.models import open_model, token_counter
        from ..runtime.models import choose

        choice = choose(model, adapter)
        answerer = open_model(choice.model, choice.adapter)
        tables = run(_embedder(embedder), token_counter(answerer), seeds=seeds, model=answerer)
    else:
        tables = run(_embedder(embedder), _counter(tokenizer), seeds=seeds)
    show_tables(tables, save, as_json)


def _read(locomo: Path | None, longmemeval: Path | None) -> tuple[list["Conversation"], list["Conversation"]]:
    from ..data_prep.longmemeval import read_longmemeval
    from ..jobs.prepare import load_locomo

    return load_locomo(locomo), read_longmemeval(longmemeval) if longmemeval else []


def _sources(
    locomo: Path | None, longmemeval: Path | None, corpora: Path | None
) -> dict[str, Sequence["Conversation"]]:
    from ..data_prep.molweni import FILE, read_molweni
    from ..data_prep.squad import read_squad
    from ..evaluation.trials import MOLWENI, sources

    squad = read_squad(corpora / "squad2-dev-half.json.gz", paragraphs=12) if corpora else []
    molweni = [read_molweni(corpora / FILE)] if corpora else []
    return sources(*_read(locomo, longmemeval), squad) | {MOLWENI: molweni}


def _embedder(name: str) -> "Encoder | None":
    from ..jobs.prepare import cached_embedder

    return cached_embedder(unless_none(name))


def _counter(model: str) -> CountTokens:
    if not unless_none(model):
        return estimate_tokens
    from ..inference.chat_format import ChatFormat

    return cache(ChatFormat(model).count_tokens)
