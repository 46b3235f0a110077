"""`pagefault eval`: base against tuned, on held-out questions or on the user's own."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from ..kernel import PagefaultError
from .job_output import reporting, show_results
from .memory_transfer import DateOrderName, read_date_order
from .options import (
    DEFAULT_EMBEDDER,
    DEFAULT_SCOPE,
    Adapter,
    AsJson,
    Caution,
    Embedder,
    Handlers,
    Limit,
    Locomo,
    ModelName,
    Scope,
    unless_none,
)
from .stores import store_path

_STORE = "store"
_WRITTEN_QUESTIONS = "questions.csv"


def evaluate(
    chat: Annotated[
        str | None,
        Option(help="Score your own chat: anything that can be imported, a store's file, or 'store'."),
    ] = None,
    questions: Annotated[
        Path | None, Option(help="For --chat: a CSV or TOML file. Default: the model writes some to edit.")
    ] = None,
    scope: Scope = DEFAULT_SCOPE,
    date_order: DateOrderName = None,
    locomo: Locomo = None,
    conversation: Annotated[str, Option(help="Its place in the file, or 'all' for an untuned model.")] = "0",
    longmemeval: Annotated[Path | None, Option(help="Score this LongMemEval file instead.")] = None,
    gauntlet: Annotated[bool, Option("--gauntlet", help="Score only questions that tempt a guess.")] = False,
    everyday: Annotated[
        bool, Option("--everyday", help="Also score made-up people's questions on their own chat.")
    ] = False,
    out: Annotated[Path, Option(help="The folder for predictions and the report.")] = Path("results"),
    model: ModelName = None,
    adapter: Adapter = None,
    limit: Limit = None,
    caution: Caution = 0.0,
    base: Annotated[bool, Option(help="Also score the adapter's base model.")] = True,
    baselines: Annotated[
        bool | None,
        Option(help="Also score that model with plain RAG, and with the whole chat. Default: with --chat."),
    ] = None,
    full: Annotated[bool, Option("--full", help="Add the controls, the curve and the drift.")] = False,
    judge: Annotated[str | None, Option(help="A remote model that grades each answer.")] = None,
    handlers: Handlers = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Score the adapter and its base model, on held-out questions or on your own chat."""
    from ..data_prep.longmemeval import read_longmemeval
    from ..evaluation.everyday import everyday_suite
    from ..evaluation.predictions import sample, write_hypotheses
    from ..evaluation.report import write_report
    from ..inference.keys import find_key
    from ..inference.registry import pick_adapter
    from ..jobs.evaluate import Evaluation, near_misses, pick_conversation, record_leak_rate
    from ..jobs.prepare import load_locomo
    from ..tools.toolbox import Toolbox

    if sum(map(bool, (chat, longmemeval, gauntlet))) > 1:
        raise PagefaultError("Give only one of --chat, --longmemeval and --gauntlet.")
    if questions and not chat:
        raise PagefaultError(
            f"--questions needs the chat that they are about: --chat EXPORT or --chat {_STORE}."
        )
    corpus = [] if chat or longmemeval or gauntlet else load_locomo(locomo)
    if corpus:
        chosen = corpus if conversation == "all" else [pick_conversation(corpus, conversation)]
    elif not chat:
        chosen = read_longmemeval(longmemeval) if longmemeval else near_misses(everyday_suite())
    folder = pick_adapter(adapter, model)
    out.mkdir(parents=True, exist_ok=True)

    with closing(Toolbox(find_key)) as toolbox, reporting() as report:
        turned_on = toolbox.handlers(handlers or (), confirm=lambda tool, arguments: False)
        evaluation = Evaluation(model, folder, unless_none(embedder), caution, full, judge, turned_on, base)
        evaluation = replace(evaluation, baselines=bool(chat) if baselines is None else baselines)
        if chat:
            from ..jobs.own_chat import OwnChat

            path = store_path(None) if chat == _STORE else Path(chat)
            own = OwnChat(path, scope, read_date_order(date_order))
            comparison = own.score(evaluation, questions, out / _WRITTEN_QUESTIONS, limit, report)
        else:
            comparison = evaluation.run(sample(chosen, limit), corpus, report)
        suite = evaluation.run(sample(everyday_suite(), limit), (), report) if everyday else None
    results = write_report(out, comparison)
    for name, outcomes in comparison.outcomes.items() if longmemeval else ():
        write_hypotheses(out / f"{name}-hypotheses.jsonl", outcomes)
    if gauntlet and folder and not (limit or caution or handlers):
        record_leak_rate(folder, 1 - results["tuned"]["refused_unanswerable"]["value"])
    if suite:
        results["everyday"] = write_report(out / "everyday", suite)
    show_results(results, out, as_json)
    if suite and not as_json:
        show_results(results["everyday"], out / "everyday")
