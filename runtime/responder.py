"""One turn on the worker thread: its session, its model, the loop, and the events that report it."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from ..inference.endpoints import is_remote
from ..inference.generation import LocalModel
from ..inference.keys import find_key
from ..inference.models import AnyModel, token_counter
from ..inference.options import check_options
from ..inference.remote import Image
from ..inference.sampling import Sampling
from ..kernel import Kernel, Limits, Memory, Model, PagefaultError, Profile, Reply, Window
from ..kernel.forming import tasks as forming
from ..kernel.loop import Finish
from ..kernel.prompt import Message
from ..kernel.protocol import REFUSAL, screen
from ..kernel.resident import Resident
from ..kernel.session import Session
from ..kernel.store import Store, erasure, finding, prompts, scopes
from ..tools.toolbox import Toolbox
from . import client_chats, command_replies, media
from .client_prompts import ClientModel, whole_chat
from .commands import Manager, since_erasure, without_commands
from .errors import Interrupted
from .events import Done, Event, Loading, Managed, Paged, Timings, Token, Usage, relay_to
from .models import ModelChoice, ModelLoader, choose, personalised, profile_for
from .monitoring import MonitoredModel, monitor
from .settings import Privacy, Settings
from .turns import ClientChat, QueuedTurn, TurnRequest

SESSION_GAP = timedelta(minutes=30)  # A longer silence starts a new session.
REMOTE_HISTORY_TOKENS = 16_000
_UNSTORED_MESSAGES = 64


def choice_for(request: TurnRequest, settings: Settings) -> ModelChoice:
    named = request if request.model or request.adapter else settings
    return choose(named.model, named.adapter)


@dataclass
class _Unstored:
    """What is held only in this process, to follow the talk."""

    messages: deque[Memory] = field(default_factory=lambda: deque(maxlen=_UNSTORED_MESSAGES))  # Never stored.
    resident: Resident = field(default_factory=Resident)  # Of the latest session.


class Responder:
    def __init__(self, loader: ModelLoader) -> None:
        self.loader = loader
        self.toolbox = Toolbox(find_key)
        self.unstored: dict[tuple[str, Privacy], _Unstored] = {}  # By scope and mode.
        self.unformed: dict[str, str] = {}  # Scopes that may have messages to form, and their open session.
        with suppress(PagefaultError):  # The next request to forget tries again, and says what is wrong.
            erasure.finish(loader.store)  # A crash may have cut one short.

    def converse(self, job: QueuedTurn, settings: Settings, kernel: Kernel) -> Done:
        """Code answers a command, and the model any other message, with code's notices beside its reply."""
        place = None
        if client := job.client:
            history = without_commands(client.history)
            place = client_chats.locate(kernel.store, history, job.request.text, resumed=client.resumed)
        session = self._session(job, kernel, place)
        if client and not client.typed:
            return self._ask_model(job, settings, session, place)[1]

        def limits() -> Limits:
            return profile_for(choice_for(job.request, settings)).limits

        manager = Manager(job, session, limits, self._drop_unstored)
        if notice := manager.instead_of_reply():
            done = _with_notices(job, Done(""), notice)
            job.emit(Paged(Window(), limits().tokens))  # So that the events are those of any other turn.
            return done
        earlier = manager.withdraw(), self._on_upgrade(job, settings, kernel.store)
        question, done = self._ask_model(job, settings, session, place)
        notice = manager.beside_reply(question, done.text)
        return _with_notices(job, done, *(() if notice and notice.offer else earlier), notice)

    def form_again(self, store: Store, settings: Settings) -> None:
        """After a correction, which withdrew what was formed from the old words."""
        self._load(personalised(choose(settings.model, settings.adapter), store.path, store.scope))
        self.unformed[store.scope] = _ongoing(store, deque()) or ""

    def _session(self, job: QueuedTurn, kernel: Kernel, place: client_chats.Place | None) -> Session:
        held = self.unstored.setdefault((job.scope, job.privacy), _Unstored())
        id = place.session if place else job.request.session or _ongoing(kernel.store, held.messages)
        session = Session(kernel, id or str(uuid4()), lambda: job.privacy == "persistent")
        return session if place else replace(session, unstored=held.messages, resident=held.resident)

    def _drop_unstored(self) -> None:
        self.unstored.clear()
        if self.loader.cache:
            self.loader.cache.decoder.clear()

    def _on_upgrade(self, job: QueuedTurn, settings: Settings, store: Store) -> Managed | None:
        """For a front end's user, once, if what they said to an earlier version may seem to be gone."""
        name = job.scope.removeprefix(f"{self.loader.store.scope}/")
        is_new = name != job.scope and not settings.owners and not store.changes().writes
        if is_new and scopes.began_without_users(store):
            return Managed("shown", command_replies.before_users(unquote(name)))
        return None

    def _ask_model(
        self, job: QueuedTurn, settings: Settings, session: Session, place: client_chats.Place | None
    ) -> tuple[Memory, Done]:
        store = session.kernel.store
        image = media.decode_image(job.request.image) if job.request.image else None
        question = _question(job, session, place, image)
        with session.receiving(question), _marking_no_reply(job, session, question):
            job.received()
            if image:
                media.keep_image(store, question, image)
            model = self._model(job, settings, image)
            choice = self.loader.choice
            if choice and is_remote(choice.model) and session.may_store():
                store.annotate(question.id, said_to=choice.model)  # Forming sends it nothing else.
            done = self._answer(job, settings, session, question, model)
        if done.stored and job.request.form and choice == self.loader.choice:
            self.unformed[job.scope] = session.id
        return question, done

    def _choice(self, job: QueuedTurn, settings: Settings) -> ModelChoice:
        return personalised(choice_for(job.request, settings), self.loader.store.path, job.scope)

    def _load(self, choice: ModelChoice) -> AnyModel:
        if choice != self.loader.choice:
            self.unformed.clear()  # What was said to one model is not sent to the next unasked.
        return self.loader.load(choice)

    def _model(self, job: QueuedTurn, settings: Settings, image: Image | None = None) -> AnyModel:
        job.check()
        choice = self._choice(job, settings)
        if choice != self.loader.choice:
            job.emit(Loading(choice.model))
        model = replace(self._load(choice), max_tokens=job.request.max_tokens or settings.max_tokens)
        options = dict(job.client.options) if job.client else {}
        check_options(choice.model, job.client.needs if job.client else {})  # The model may have changed.
        if not isinstance(model, LocalModel):
            return replace(model, image=image, options=options)
        stop = tuple(options.pop("stop", ()))
        model = replace(model, sampling=Sampling(**options, stop=stop))
        if image:
            raise PagefaultError(
                "This model cannot see images. Switch to a remote one that can, and ask again."
            )
        if settings.threshold is not None:
            model = replace(model, threshold=settings.threshold)
        return model.with_caution(job.request.caution)

    def _answer(
        self, job: QueuedTurn, settings: Settings, session: Session, question: Memory, model: AnyModel
    ) -> Done:
        names = settings.handlers if job.request.handlers is None else job.request.handlers
        handlers = self.toolbox.handlers(names, job.confirm)
        monitored = monitor(model, job.check, while_silent=job.give_way)
        speaker: Model = (recorded := _Recorded(monitored))
        resent: dict[str, Any] = {}
        if job.client:
            speaker, resent = _with_client(job.client, settings, session, question, model, recorded)
        if cache := self.loader.cache:
            cache.private = True
        started, computed, token_times = time.perf_counter(), cache.decoder.computed if cache else 0, []

        def emit(event: Event) -> None:
            if isinstance(event, Token):
                token_times.append(time.perf_counter())
            job.emit(event)

        turn = session.answer(question, speaker, on_event=relay_to(emit), handlers=handlers, **resent)
        total, answer = time.perf_counter() - started, turn.answer
        private = not turn.stored or bool(handlers or (job.client and job.client.adds_text))
        if cache:
            cache.private = private
        profile = model.profile
        given: dict[str, Any] = {
            "prompts": recorded.prompts,
            "limits": asdict(profile.limits),
            "threshold": profile.threshold,
        }
        if turn.reply and not private:
            prompts.keep(session.kernel.store, turn.reply.id, given)
        job.emit(Paged(answer.window, profile.limits.tokens))
        return Done(
            **given,
            text=answer.text,
            refused=answer.refused,
            faults=[fault.topic for fault in answer.faults],
            fault_probability=answer.fault_probability,
            loaded=[memory.id for memory in answer.loaded],
            sources=[memory.id for memory in answer.sources],
            stored=turn.stored,
            question_id=question.id,
            reply_id=turn.reply.id if turn.reply else None,
            usage=_usage(monitored, answer.text, model, answer.finish),
            finish_reason=answer.finish.reason,
            tool_calls=list(answer.finish.tool_calls),
            timings=Timings(
                waiting=started - job.asked_at,
                first_token=token_times[0] - started if token_times else total,
                model=monitored.seconds,
                kernel=total - monitored.seconds,
                total=total,
                tokens_computed=cache.decoder.computed - computed if cache else None,
            ),
        )

    def pass_through(self, job: QueuedTurn, client: ClientChat, settings: Settings) -> Done:
        """Pass a client's own request straight to the model. Nothing is recalled or stored."""
        client = replace(client, history=without_commands(since_erasure(client.history)))
        with self.loader.untuned(self._model(job, settings)) as model:
            monitored = monitor(model, job.check, while_silent=job.give_way)
            reply = monitored.reply(whole_chat(client, job.request.text))
            text, finish = "".join(screen(reply.pieces)), reply.finish()
        self.loader.side_decoder = None  # It holds the client's whole chat, with all that was not stored.
        job.emit(Token(text := text if text or finish.tool_calls else REFUSAL))
        usage = _usage(monitored, text, model, finish)
        return Done(text, usage=usage, finish_reason=finish.reason, tool_calls=list(finish.tool_calls))


def _question(
    job: QueuedTurn, session: Session, place: client_chats.Place | None, image: Image | None
) -> Memory:
    """The user's message: the stored one if a client sends it again."""
    if place and place.question and media.image_of(session.kernel.store, place.question) == image:
        return place.question
    metadata: dict[str, Any] = {"image": media.new_name(image)} if image else {}
    metadata |= {client_chats.PLACE: place.number} if place else {}
    return replace(session.message(job.request.text, "user", **metadata), id=job.id)


@dataclass(frozen=True)
class _Recorded:
    """A model that keeps what it is given."""

    model: MonitoredModel
    prompts: list[list[Message]] = field(default_factory=list)

    @property
    def profile(self) -> Profile:
        return self.model.profile

    def reply(self, messages: Sequence[Message]) -> Reply:
        self.prompts.append(list(messages))
        return self.model.reply(messages)


@contextmanager
def _marking_no_reply(job: QueuedTurn, session: Session, question: Memory) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if session.may_store() and not job.client:  # A front end may send the same message again.
            with suppress(PagefaultError):  # The store itself may be what failed.
                mark = "stopped" if isinstance(error, Interrupted) else "failed"
                session.kernel.store.annotate(question.id, **{mark: True})
        raise


def _with_client(
    client: ClientChat, settings: Settings, session: Session, question: Memory, model: AnyModel, inner: Model
) -> tuple[Model, dict[str, Any]]:
    """A model that is shown the client's chat, and what `Session.answer` must then be told."""
    history, room = without_commands(since_erasure(client.history)), settings.history_tokens
    if room is None:
        room = model.profile.limits.tokens if isinstance(model, LocalModel) else REMOTE_HISTORY_TOKENS
    if isinstance(model, LocalModel):  # Its template is not given tools.
        history = [Message(role=m["role"], content=m["content"]) for m in history if m["role"] != "tool"]
        history = [message for message in history if message["content"]]
    known = client_chats.match_history(session, history, question, client.private)
    # Asked again, a question gets a fresh reply. The earlier ones stay: they may be another chat's.
    earlier = [reply.id for reply in client_chats.replies_to(session.kernel.store, question)]
    told = {"recent": known.recent, "seen": known.stored, "exclude": earlier, "may_keep": known.allows}
    return ClientModel(inner, replace(client, history=history), question.content, room), told


def _with_notices(job: QueuedTurn, done: Done, *notices: Managed | None) -> Done:
    """A client that does not draw them itself gets them as text too, under the reply."""
    shown = [each for each in notices if each]
    if shown and job.request.offer is None:
        text = command_replies.LEAD + "\n\n".join(each.text for each in shown)
        job.emit(Token(text := f"\n\n{text}" if done.text else text))
        done = replace(done, text=done.text + text)
    for notice in shown:
        job.emit(notice)
    return done


def _ongoing(store: Store, unstored: deque[Memory]) -> str | None:
    """The session that the timeline is in, which a restart does not end."""
    since = datetime.now(UTC) - SESSION_GAP
    last = finding.last_message(store, forming.CHAT, since.timestamp())
    return next((each.session_id for each in (*last, *reversed(unstored)) if each.when > since), None)


def _usage(monitored: MonitoredModel, text: str, model: AnyModel, finish: Finish) -> Usage:
    count = token_counter(model)
    prompt = sum(count(message["content"]) for message in monitored.prompt)
    reply = count(text + "".join(call.arguments for call in finish.tool_calls))
    return Usage(prompt, reply, cut=finish.reason == "length")
