"""`pagefault chat` and `pagefault ask`."""

import sys
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..kernel import Answer, Fault, PagefaultError
from ..kernel.loop import Event
from ..kernel.session import Session
from .adapters import pick_adapter
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, Adapter, AsJson, Caution, Db, Embedder, ModelName, Scope
from .stores import open_kernel
from .terminal import note, print_json

if TYPE_CHECKING:
    from ..inference.generation import LocalModel

MaxTokens = Annotated[int, Option(min=1, help="The longest reply.")]

_HELP = "/why shows what was loaded for the last reply. /quit or Ctrl-D leaves."


def chat(
    model: ModelName = None,
    adapter: Adapter = None,
    caution: Caution = 0.0,
    max_tokens: MaxTokens = 1024,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
) -> None:
    """Talk with a model that remembers."""
    local = replace(open_model(model, adapter, caution), max_tokens=max_tokens)
    if sys.stdin.isatty():
        import readline  # noqa: F401  (Importing it gives `input` line editing and history.)
    note(_HELP)
    with open_kernel(db, scope, embedder, local.format.count_tokens) as kernel:
        session, answer = Session(kernel), None
        while (text := _read_line()) not in (None, "/quit", "/exit"):
            if text == "/why":
                note(explain(answer) if answer else "Nothing has been asked yet.")
            elif text and text.startswith("/") and text[1:].isalpha():
                note(_HELP)
            elif text:
                answer = take_turn(session, local, text)


def ask(
    question: Annotated[str, Argument()],
    model: ModelName = None,
    adapter: Adapter = None,
    caution: Caution = 0.0,
    max_tokens: MaxTokens = 1024,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Answer one question from memory. It stores nothing."""
    if not question.strip():
        raise PagefaultError("The question is empty.")
    local = replace(open_model(model, adapter, caution), max_tokens=max_tokens)
    with open_kernel(db, scope, embedder, local.format.count_tokens) as kernel:
        show_event = (lambda event: None) if as_json else show
        answer = kernel.ask(question, local, limits=local.limits, today=date.today(), on_event=show_event)
    if not as_json:
        print()
        return
    print_json(
        {
            "text": answer.text,
            "refused": answer.refused,
            "faults": [fault.topic for fault in answer.faults],
            "fault_probability": answer.fault_probability,
            "loaded": [memory.id for memory in answer.loaded],
        }
    )


def open_model(model: str | None, adapter: str | None, caution: float) -> "LocalModel":
    from ..inference.generation import LocalModel

    folder = pick_adapter(adapter, model)
    local = LocalModel.open(model, folder).with_caution(caution)
    note(
        f"{local.name}, " + (f"with {folder}" if folder else "untuned: it may guess. `make train` tunes it.")
    )
    return local


def take_turn(session: Session, model: "LocalModel", text: str) -> Answer | None:
    """A turn that fails or is interrupted does not end the chat."""
    try:
        return session.turn(text, model, model.limits, show)
    except KeyboardInterrupt:
        note(" (stopped)")
    except PagefaultError as error:
        note(str(error), "red")
    finally:
        print()
    return None


def show(event: Event) -> None:
    if isinstance(event, Fault):
        count = len(event.reload.memories)
        note(
            f"  fault on “{event.topic}”: " + (f"reloaded {count} more" if count else "nothing more to load")
        )
    else:
        print(event, end="", flush=True)


def explain(answer: Answer) -> str:
    window = answer.window
    lines = [f"{len(window.memories)} memories and {len(window.recent)} recent turns, {window.tokens} tokens"]
    lines.append(window.text)
    for fault in answer.faults:
        lines += [f"Fault on “{fault.topic}”", fault.reload.text]
    if answer.fault_probability is not None:
        lines.append(f"Fault probability on the first page: {answer.fault_probability:.2f}")
    return "\n".join(filter(None, lines))


def _read_line() -> str | None:
    try:
        return input("\n> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None
