"""Programs as the release's users wrote them. This is the one test file that imports old names."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest
from daemons import running
from import_rules import ROOT, imported_names
from scripted import Scripted
from standin import StandIn

from pagefault.cli.chat_output import explain, show
from pagefault.cli.evaluate import Evaluation
from pagefault.cli.prepare import benchmark_embedder, make_recipe
from pagefault.cli.train import make_settings
from pagefault.compat.moves import MODULES, NAMES
from pagefault.data_prep.conversation import Conversation, Question
from pagefault.evaluation.compare import Comparison, compare
from pagefault.evaluation.contestants import Contestant
from pagefault.evaluation.predictions import Exam
from pagefault.inference.generation import move_limits
from pagefault.inference.preset import choose_preset
from pagefault.kernel import Memory
from pagefault.kernel.loop import Limits
from pagefault.server import engine as engine_module
from pagefault.server.client import Daemon
from pagefault.server.engine import Engine
from pagefault.server.settings import Settings
from pagefault.server.turns import ClientChat, Job, Refused, TurnRequest, relay_to
from pagefault.server.worker import Source, Worker
from pagefault.training.metrics import auroc

TOLD, ASKED = "My gym locker is 5821.", "What is my gym locker?"
CHAT = Conversation(
    "c", [Memory(TOLD, "m", source_role="user")], [Question(0, ASKED, "5821", "single-hop", ("m",))]
)


@pytest.fixture
def model():
    with StandIn() as standin:
        yield standin.model


@pytest.fixture
def engine(model, tmp_path):
    with Engine(
        Source(tmp_path / "a.db", "user:default", None), Settings(model=model, forming=False)
    ) as engine:
        yield engine


def test_a_turn_yields_dicts_that_the_terminal_can_show(engine, capsys):
    list(engine.turn(TurnRequest(text=TOLD)))
    events = list(engine.turn(TurnRequest(text=ASKED, session="another")))
    assert [event["type"] for event in events if event["type"] != "token"] == ["start", "window", "done"]
    assert events[-1]["text"] == "It is **5821**."
    assert TOLD in explain(events)
    for event in events:
        show(event)
    assert capsys.readouterr().out == "It is **5821**."


def test_a_daemon_s_turn_yields_dicts(model):
    with running(model=model) as client:
        daemon = Daemon(client.base_url.host, client.base_url.port, str(client.engine.source.db))
        *_, done = daemon.turn(TurnRequest(text=ASKED), "user:default")
    assert (done["type"], done["refused"]) == ("done", True)


def test_the_engine_refuses_with_a_status(engine, monkeypatch):
    with pytest.raises(Refused) as unknown:
        engine.confirm("no such call", True)
    monkeypatch.setattr(engine_module, "MAX_QUEUE", 0)
    with pytest.raises(Refused) as full:
        next(engine.turn(TurnRequest(text=TOLD)))
    assert (unknown.value.status, full.value.status) == (404, 429)


def test_work_on_the_worker_s_thread_has_its_old_members(engine):
    events = []
    job = Job(
        TurnRequest(text="Name this chat."), "user:default", events.append, ClientChat("", [], chore=True)
    )

    def work(worker):
        assert isinstance(worker, Worker)
        done = worker.turn(job, engine.settings)
        assert worker.resident.model and worker.resident.side is None
        worker.resident.unload()
        return done

    assert engine.call(work).result()["text"] == "Noted."
    assert engine.status()["loaded"] is None
    relay_to(events.append)("More.")
    assert events[1:] == [{"type": "token", "text": "Noted."}, {"type": "token", "text": "More."}]


def test_an_exam_keeps_its_limits_and_its_counter():
    exam = Exam([CHAT], Limits(max_doubt=0.2), None, len)
    ((_, _, answer),) = exam.ask(Scripted("5821"), lambda: None)
    assert answer.window.tokens == len(f"User: {TOLD}")
    assert (exam.undoubting().limits, exam.undoubting().count_tokens) == (Limits(), len)
    ((_, _, answer),) = replace(exam, limits=Limits(memories=0)).ask(Scripted("No."), lambda: None)
    assert answer.loaded == []
    assert Comparison(exam=exam, model="any", threshold=None).exam == exam


def test_a_comparison_has_its_exam_and_its_threshold(model):
    exam = Exam([CHAT], Limits(), None, len)
    compared = compare(exam, Contestant(model, 4), 0.3, lambda *_: nullcontext(lambda: None))
    evaluated = Evaluation(model, None, "none").run([CHAT], [])
    assert (compared.threshold, evaluated.exam.limits) == (0.3, Limits())
    assert compared.results()["base"]["f1"] == evaluated.results()["base"]["f1"]
    assert compared.outcomes["base"][0].answer.text == "It is **5821**."


def test_unset_flags_and_old_keywords_are_understood(tiny_model):
    preset = choose_preset("small", tiny_model)
    assert make_settings(preset, learning_rate=None).learning_rate == preset.train["learning_rate"]
    assert make_recipe(preset, fault_share=None, seed=3) == replace(make_recipe(preset), seed=3)
    assert benchmark_embedder("none") is None
    assert auroc(undue=[0.1], due=[0.9]) == auroc([0.9], negatives=[0.1]) == 1
    assert move_limits(Limits(max_doubt=0.5), 1).max_doubt == pytest.approx(0.269, abs=1e-3)


def test_a_star_brings_the_old_names_and_a_wrong_name_is_an_import_error():
    names = {}
    exec(
        "\n".join(
            f"from pagefault.{each} import *" for each in ("server.turns", "kernel.loop", "data_prep.prepare")
        ),
        names,
    )
    assert {"Refused", "TurnRequest", "Limits", "run_loop", "prepare"} <= names.keys()
    with pytest.raises(ImportError, match="Nothing"):
        exec("from pagefault.server.turns import Nothing")


def test_the_command_starts_without_any_shim():
    code = "import sys, pagefault.cli.app; print(*sorted(m for m in sys.modules if 'pagefault.compat.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == ["pagefault.compat.moves", "pagefault.compat.widening"]


def test_nothing_else_imports_an_old_name():
    old = [*MODULES, *(f"{module}.{name}" for module, names in NAMES.items() for name in names)]
    prefixes = tuple(f"pagefault.{each}." for each in [*old, "compat"])
    folders = {file.parent.name for file in ROOT.glob("*/__init__.py")} - {"compat"} | {"tests", "examples"}
    files = (path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*.py"))
    found = [
        f"{file}: {'.'.join(name)}"
        for file in files
        if file.parts[:2] != ("tests", "release")
        for name in imported_names((ROOT / file).read_text(), ["pagefault", *file.parent.parts])
        if f"{'.'.join(name)}.".startswith(prefixes)
    ]
    assert found == []
