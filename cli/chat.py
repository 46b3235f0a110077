"""`pagefault chat` and `ask`. They go through the daemon if it runs, and else run its engine here."""

import json
import sys
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

from typer import Argument, Option

from ..kernel import Answer, PagefaultError
from ..kernel.session import Session
from ..kernel.store import Store
from ..kernel.store.feedback import Verdict, give_feedback
from ..kernel.text.encoding import printable, well_formed
from ..runtime.events import ConfirmCall, Done, Event, Failed, Managed, Started, relay_to
from ..runtime.intents import read_command
from .chat_output import cited, explain, introduce, show, show_notices, show_sources
from .options import (
    DEFAULT_EMBEDDER,
    DEFAULT_SCOPE,
    Adapter,
    AsJson,
    Caution,
    Db,
    Embedder,
    Handlers,
    ModelName,
    Scope,
)
from .serve import anchored, source_of
from .stores import store_path
from .terminal import note, print_json

if TYPE_CHECKING:
    from ..inference.models import AnyModel
    from ..runtime.turns import TurnRequest

MaxTokens = Annotated[int | None, Option(min=1, help="The longest reply. Default: 1,024, or the daemon's.")]
Talk = Callable[["TurnRequest"], Generator[Event, None, None]]

_HELP = (
    "/forget WHAT, /remember FACT, /unpin WHAT and /profile manage the memory.\n"
    "/right, /wrong THE ANSWER and /unknown (it couldn't have known) mark the last reply.\n"
    "/why shows what the model was given for the last reply. Ctrl-C stops a reply. /quit or Ctrl-D leaves."
)
_VERDICTS: dict[str, Verdict] = {"/right": "right", "/wrong": "wrong", "/unknown": "unknowable"}
_JSON_FIELDS = ("text", "refused", "faults", "fault_probability", "loaded", "finish_reason")
_MODES = {
    "paused": "Paused: it recalls, and stores nothing.",
    "incognito": "Incognito: no recall, no storing.",
}


def chat(
    model: ModelName = None,
    adapter: Adapter = None,
    caution: Caution = 0.0,
    max_tokens: MaxTokens = None,
    handlers: Handlers = None,
    privacy: Annotated[str, Option(help="persistent, paused (stores nothing) or incognito.")] = "persistent",
    form: Annotated[bool, Option(help="Form details and summaries between turns.")] = True,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
) -> None:
    """Talk with a model that remembers."""
    options = _options(model, adapter, caution, max_tokens, handlers) | {"privacy": privacy, "form": form}
    first = _request("Hello", options)  # Bad options fail now, and not at each line.
    if sys.stdin.isatty():
        import readline  # noqa: F401  (Importing it gives `input` line editing and history.)
    with _connect(first, db, scope, embedder, warm=True) as talk:
        note(_HELP)
        last: list[Event] = []  # Of the model's last reply.
        offer = ""  # The id of the list that ends what is on the screen.
        while (text := _read_line()) not in (None, "/quit", "/exit"):
            if text == "/why":
                note(printable(explain(last)) or "There is no reply to explain yet.")
            elif text and text.split()[0] in _VERDICTS:
                with _surviving():
                    _mark(last, text, db, scope)
            elif text and text.startswith("/") and text.split()[0][1:].isalpha() and not _is_for_memory(text):
                note(_HELP)
            elif text:
                with _surviving():
                    request, offer = _request(text, options | {"offer": offer}), ""
                    events, done = _follow(talk(request), show)
                    show_sources(cited(events))
                    offer = show_notices(events)
                    last = events if done.prompts else last
                    if done.prompts and isinstance(start := events[0], Started) and start.privacy != privacy:
                        note(f"\nThe daemon's mode is {start.privacy}, so this was not stored.")


def ask(
    question: Annotated[str, Argument(help="What to ask.")],
    model: ModelName = None,
    adapter: Adapter = None,
    caution: Caution = 0.0,
    max_tokens: MaxTokens = None,
    handlers: Handlers = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Answer one question from memory. It stores nothing."""
    if not question.strip():
        raise PagefaultError("The question is empty.")
    request = _request(
        question, _options(model, adapter, caution, max_tokens, handlers) | {"privacy": "paused"}
    )
    with _connect(request, db, scope, embedder, warm=False) as talk:
        events, done = _follow(talk(request), (lambda event: None) if as_json else show)
    if as_json:
        print_json({key: getattr(done, key) for key in _JSON_FIELDS})
    else:
        show_sources(cited(events))
        print()
    if any(isinstance(event, Managed) and event.offer for event in events):
        note("`ask` takes no answer, so nothing is erased. Say it in `pagefault chat`.", "yellow")


def take_turn(session: Session, model: "AnyModel", text: str) -> Answer | None:
    """For a caller with a model and a `Session` of its own."""
    with _surviving():
        answer = session.turn(text, model, on_event=relay_to(show)).answer
        show_sources(answer.sources)
        return answer
    return None


def _is_for_memory(text: str) -> bool:
    command = read_command(text)
    return command is not None and command.action != "help"


def _mark(last: list[Event], text: str, db: Path | None, scope: str) -> None:
    done = last[-1] if last else None
    if not (isinstance(done, Done) and done.stored and done.reply_id):
        raise PagefaultError("There is no stored reply to mark.")
    command, *correction = well_formed(text).split(maxsplit=1)
    with Store(store_path(db), scope) as store:
        kept = give_feedback(store, done.reply_id, _VERDICTS[command], *correction)
    note("Kept as a memory." if kept else "Marked, for `pagefault tune --mine` to learn from.")


@contextmanager
def _connect(
    request: "TurnRequest", db: Path | None, scope: str, embedder: str, *, warm: bool
) -> Generator[Talk, None, None]:
    from ..server.client import find_daemon

    if (daemon := find_daemon()) and Path(daemon.db) == store_path(db).resolve():
        status = daemon.status()
        selected = None if request.model or request.adapter else status["selected"]
        note(f"Through the daemon at {daemon.url}. {introduce(selected) if selected else ''}".strip())
        if status["privacy"] in _MODES:
            note(_MODES[status["privacy"]], "yellow")
        yield lambda request: _confirming(daemon.stream(request, scope), daemon.confirm)
        return
    if daemon:
        note("The daemon serves another store, so the model is loaded here.")

    from ..runtime.engine import Engine
    from ..runtime.models import describe_model
    from ..runtime.settings import Settings

    settings = Settings(model=request.model, adapter=request.adapter, privacy=request.privacy)
    note(introduce(describe_model(settings.model, settings.adapter)))
    with Engine(source_of(db, scope, embedder), settings, yields_to_training=False) as engine:
        if warm:
            engine.load_model()
        yield lambda request: _confirming(engine.stream(request), engine.confirm)


def _options(
    model: str | None, adapter: str | None, caution: float, max_tokens: int | None, handlers: list[str] | None
) -> dict[str, Any]:
    names = {"model": anchored(model), "adapter": anchored(adapter), "session": str(uuid4())}
    return names | {
        "caution": caution,
        "max_tokens": max_tokens,
        "handlers": handlers,
        "confirms": sys.stdin.isatty(),
    }


def _request(text: str, options: dict[str, Any]) -> "TurnRequest":
    from ..kernel.validation import validate
    from ..runtime.turns import TurnRequest

    return validate(TurnRequest, options | {"text": well_formed(text)}, "The turn")


def _confirming(
    stream: Generator[Event, None, None], answer: Callable[[str, bool], None]
) -> Generator[Event, None, None]:
    with closing(stream):
        for event in stream:
            if isinstance(event, ConfirmCall):
                note(printable(f"Run {event.tool} {json.dumps(event.arguments)}? [y/N]"), "yellow")
                answer(event.call, sys.stdin.readline().strip().lower() in ("y", "yes"))
            yield event


def _follow(stream: Generator[Event, None, None], show: Callable[[Event], None]) -> tuple[list[Event], Done]:
    """Show a turn. Return all its events, and the last."""
    events = []
    with closing(stream):
        for event in stream:
            show(event)
            events.append(event)
    if not isinstance(last := events[-1], Done):
        raise PagefaultError(last.message if isinstance(last, Failed) else "The turn was cancelled.")
    return events, last


@contextmanager
def _surviving() -> Generator[None, None, None]:
    """A turn that fails or is interrupted does not end the chat."""
    try:
        yield
    except KeyboardInterrupt:
        note(" (stopped)")
    except PagefaultError as error:
        note(printable(str(error)), "red")
    finally:
        print()


def _read_line() -> str | None:
    try:
        return input("\n> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None
