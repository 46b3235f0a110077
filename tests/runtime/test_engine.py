"""The engine as the terminal uses it, with no HTTP between."""

from dataclasses import replace

import pytest
from standin import Failure

from pagefault.inference.models import open_model
from pagefault.kernel import Limits
from pagefault.runtime.engine import Engine
from pagefault.runtime.errors import NotFound, RemoteError, Unavailable
from pagefault.runtime.events import Done, Failed, Faulted, Loading, Paged, Reloaded, Started, Token
from pagefault.runtime.monitoring import monitor
from pagefault.runtime.settings import Settings
from pagefault.runtime.turns import TurnRequest
from pagefault.runtime.worker import Source


@pytest.fixture
def engine(api, pagefault_home):
    source = Source(pagefault_home / "memory.db", "user:default", None)
    with Engine(source, Settings(model=api.model, forming=False)) as started:
        yield started


def test_a_turn_is_a_stream_of_typed_events(engine, api):
    api.replies += ["Noted.", "CONTEXT_NEEDED: padlock", "90210"]
    told = list(engine.stream(TurnRequest(text="The padlock opens with 90210.", session="a")))
    assert list(dict.fromkeys(map(type, told))) == [Started, Loading, Token, Paged, Done]
    _, fault, reload, token, _, done = engine.stream(TurnRequest(text="Into the shed?", session="b"))
    assert (fault, token, type(reload)) == (Faulted("padlock", len(done.loaded)), Token("90210"), Reloaded)
    assert told[-1].question_id in [memory.id for memory in reload.window.memories]


def test_a_wrapped_model_keeps_its_profile(api, tiny_model):
    local = replace(open_model(tiny_model), limits=Limits(memories=2))
    remote = replace(open_model(api.model), limits=Limits(memories=3))
    assert [monitor(model, lambda: None).profile for model in (local, remote)] == [
        local.profile,
        remote.profile,
    ]


def test_errors_are_the_runtimes_own_and_carry_no_status(engine, api):
    api.replies.append(Failure(404, "No such model"))
    *_, last = engine.stream(TurnRequest(text="Hello"))
    assert isinstance(last, Failed) and isinstance(last.error, RemoteError)
    with pytest.raises(NotFound) as missing:
        engine.confirm("call", True)
    engine.close()
    with pytest.raises(Unavailable) as stopping:
        next(engine.stream(TurnRequest(text="Hello")))
    assert not any(hasattr(caught.value, "status") for caught in (missing, stopping))
