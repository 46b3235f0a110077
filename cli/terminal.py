"""Terminal output. Results go to stdout, and progress and notes to stderr."""

import json

from rich.console import Console

# Remembered text and model output must never be read as Rich markup.
out = Console(markup=False, highlight=False, emoji=False)
notes = Console(markup=False, highlight=False, emoji=False, stderr=True)


def note(text: str, style: str = "dim") -> None:
    notes.print(text, style=style, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False, default=str))
