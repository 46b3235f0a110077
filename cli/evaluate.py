"""`pagefault eval`: base against tuned on held-out questions."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from ..kernel import PagefaultError
from .job_output import reporting, show_results
from .options import (
    DEFAULT_EMBEDDER,
    Adapter,
    AsJson,
    Caution,
    Embedder,
    Handlers,
    Limit,
    Locomo,
    ModelName,
    unless_none,
)


def evaluate(
    locomo: Locomo = None,
    conversation: Annotated[str, Option(help="Its place in the file, or 'all' for an untuned model.")] = "0",
    longmemeval: Annotated[Path | None, Option(help="Score this LongMemEval file instead.")] = None,
    gauntlet: Annotated[bool, Option("--gauntlet", help="Score generated near misses instead.")] = False,
    out: Annotated[Path, Option(help="The folder for predictions and the report.")] = Path("results"),
    model: ModelName = None,
    adapter: Adapter = None,
    limit: Limit = None,
    caution: Caution = 0.0,
    base: Annotated[bool, Option(help="Also score the adapter's base model.")] = True,
    full: Annotated[bool, Option("--full", help="Add the controls and the curve over thresholds.")] = False,
    judge: Annotated[str | None, Option(help="A remote model that grades each answer.")] = None,
    handlers: Handlers = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
    everyday: Annotated[
        bool, Option("--everyday", help="Also score people's questions on their own chat.")
    ] = False,
) -> None:
    """Score the base model against the tuned one on held-out questions."""
    from ..data_prep.longmemeval import read_longmemeval
    from ..data_prep.synthetic.gauntlet import gauntlet as gauntlet_chats
    from ..evaluation.everyday import everyday_suite
    from ..evaluation.predictions import sample, write_hypotheses
    from ..evaluation.report import write_report
    from ..inference.keys import find_key
    from ..inference.registry import pick_adapter
    from ..jobs.evaluate import Evaluation, pick_conversation, record_leak_rate
    from ..jobs.prepare import load_locomo
    from ..tools.toolbox import Toolbox

    if longmemeval and gauntlet:
        raise PagefaultError("Give --longmemeval or --gauntlet, not both.")
    corpus = [] if longmemeval or gauntlet else load_locomo(locomo)
    if corpus:
        chosen = corpus if conversation == "all" else [pick_conversation(corpus, conversation)]
    else:
        chosen = read_longmemeval(longmemeval) if longmemeval else gauntlet_chats()
    folder = pick_adapter(adapter, model)
    out.mkdir(parents=True, exist_ok=True)

    with closing(Toolbox(find_key)) as toolbox, reporting() as report:
        turned_on = toolbox.handlers(handlers or (), confirm=lambda tool, arguments: False)
        evaluation = Evaluation(model, folder, unless_none(embedder), caution, full, judge, turned_on, base)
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
