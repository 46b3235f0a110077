"""An evaluation's folder: predictions, figures, and one self-contained page to read them in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..kernel.files import write_json, write_text
from .compare import SYSTEMS, Contest
from .measures import label
from .predictions import write_predictions

RESULTS = "results.json"

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_SVG = 'xmlns="http://www.w3.org/2000/svg"'  # A file of its own needs it, and a page does not.
_CONTROL_MEASURES = ("f1", "refused_unanswerable", "wrongly_refused")
_HEADINGS = SYSTEMS | {"gain": "tuned less base, paired"}
_CAUSES = {
    "not stored": "No message holds the answer. If it has to be worked out, give the question its evidence.",
    "not loaded": "A message holds the answer, but the model was not shown it.",
    "misread": "The model was shown the answer, and gave another.",
    "wrongly declined": "The model was shown the answer, and said that it did not know.",
    "guessed": "The chat does not tell, and the model answered all the same.",
}


def write_report(folder: Path, comparison: Contest) -> dict[str, Any]:
    """The results come last, because they mark the evaluation as finished."""
    results = comparison.results()
    for name in SYSTEMS:
        if name in comparison.outcomes:
            write_predictions(folder / f"{name}.jsonl", comparison.outcomes[name])
    values = {
        "results": results,
        "tables": tables(results),
        "names": [name for name in comparison.outcomes if name in ("base", "tuned")],
        "systems": SYSTEMS,
        "main": comparison.main,
        "causes": _CAUSES,
        "questions": [
            dict(zip(comparison.outcomes, each, strict=True))
            for each in zip(*comparison.outcomes.values(), strict=True)
        ],
        "categories": sorted({question.category for question in comparison.eval_set.questions}),
        "top": 1.0 if any(point.f1 > 0.5 for point in comparison.curve) else 0.5,
    }
    write_text(folder / "report.html", _TEMPLATES.get_template("report.html").render(values, xmlns=""))
    if comparison.curve:
        write_text(folder / "curve.svg", _TEMPLATES.get_template("curve.svg").render(values, xmlns=_SVG))
    else:  # One from an earlier run would no longer match.
        (folder / "curve.svg").unlink(missing_ok=True)
    write_json(folder / RESULTS, results)
    return results


def tables(results: dict[str, Any]) -> list[list[list[str]]]:
    """Rows of text, headings first. A refusal rate never stands without the F1 that it costs."""
    main = {heading: results[name] for name, heading in _HEADINGS.items() if name in results}
    # F1 counts every further word against a reply, so it suits only those that were asked to be short.
    keys = [
        key for key in next(iter(main.values())) if results.get("brief", True) or not key.startswith("f1")
    ]
    found = [_table(f"{results['questions']} questions: % (95% interval)", main, keys)]
    if results.get("own_chat"):  # A person's few questions read better as counts.
        counted = [key for key in keys if "right" in key or "refused" in key or key.startswith("judged")]
        main.pop(_HEADINGS["gain"], None)
        found = [_table("your questions", main, counted, _count)]
    if misses := results.get("misses"):
        rows = [[cause, *(str(each[cause]) for each in misses.values())] for cause in _CAUSES]
        found.append([["misses, by cause", *map(SYSTEMS.__getitem__, misses)], *rows])
    if (drift := results.get("drift")) is not None:
        found.append(
            [["the model's voice", "tuned"], ["more loss on the base's own replies", f"{drift:.1%}"]]
        )
    if results["controls"]:
        found.append(_table("controls", results["controls"], list(_CONTROL_MEASURES)))
    return found


def _count(estimate: dict[str, float]) -> str:
    return f"{round(estimate['value'] * estimate['count'])} of {estimate['count']}"


def _percent(estimate: dict[str, float]) -> str:
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    return (
        f"{value:.1f} ({low:.0f} to {high:.0f})" if estimate["count"] > 1 else f"{value:.1f} (one question)"
    )


def _table(
    title: str, columns: dict[str, Any], keys: list[str], cell: Callable[[dict[str, float]], str] = _percent
) -> list[list[str]]:
    rows = [[label(key), *(cell(c[key]) if c.get(key) else "" for c in columns.values())] for key in keys]
    return [[title, *columns], *(row for row in rows if any(row[1:]))]
