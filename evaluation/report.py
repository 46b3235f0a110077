"""An evaluation's folder: predictions, figures, and one self-contained page to read them in."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..kernel.files import write_json, write_text
from .compare import Comparison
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
_HEADINGS = {"gain": "tuned less base, paired"}


def write_report(folder: Path, comparison: Comparison) -> dict[str, Any]:
    """The results come last, because they mark the evaluation as finished."""
    results = comparison.results()
    for name, outcomes in comparison.outcomes.items():
        write_predictions(folder / f"{name}.jsonl", outcomes)
    values = {
        "results": results,
        "tables": tables(results),
        "names": list(comparison.outcomes),
        "questions": list(zip(*comparison.outcomes.values(), strict=True)),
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
    names = ("base", "tuned", "gain")
    main = {_HEADINGS.get(name, name): results[name] for name in names if name in results}
    found = [
        _table(f"{results['questions']} questions: % (95% interval)", main, list(next(iter(main.values()))))
    ]
    if results["controls"]:
        found.append(_table("controls", results["controls"], list(_CONTROL_MEASURES)))
    return found


def _table(title: str, columns: dict[str, Any], keys: list[str]) -> list[list[str]]:
    rows = [[label(key), *(_cell(column.get(key)) for column in columns.values())] for key in keys]
    return [[title, *columns], *(row for row in rows if any(row[1:]))]


def _cell(estimate: dict[str, float] | None) -> str:
    if not estimate:
        return ""
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    return (
        f"{value:.1f} ({low:.0f} to {high:.0f})" if estimate["count"] > 1 else f"{value:.1f} (one question)"
    )
