"""Make `fixtures/` with the release's own code. They stand for what users have: never use newer code.

git worktree add ../released/pagefault 4ec3dde
PYTHONPATH=../released:../released/pagefault/tests:tests python -P -m release.make_fixtures
"""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from dataclasses import replace
from itertools import count
from pathlib import Path

# isort: split
from lockers import GYM, POOL, prompt, tiny_settings, write_examples
from release import scenes
from release.scenes import FIXTURES, SCOPES
from scripted import Scripted
from tiny import save_model

from pagefault.kernel import Kernel, Memory
from pagefault.kernel.forming import form
from pagefault.kernel.store import erasure
from pagefault.kernel.store.export import export
from pagefault.training.metrics import MetricsLog
from pagefault.training.run import Job, train


def pin(name, value):
    """An entry a line, so that the file can be read and searched."""
    text = json.dumps(value, indent=1, ensure_ascii=False)
    if name == "prompts":
        text = "{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items()) + "\n}"
    (FIXTURES / f"{name}.json").write_text(text + "\n")


def chat(id, text, day, role="user", **fields):
    when = f"2024-03-{day:02}T09:00+01:00"
    return Memory(
        text, id, source="chat", source_role=role, session_id=f"s{day}", source_timestamp=when, **fields
    )


def make_store(scratch):
    path, held = scratch / "store.db", {}
    with Kernel.open(path, embedder=scenes.ToyEmbedder()) as kernel:
        kernel.add(
            [
                chat("hello", "I live in Tartu, and my ferret is called Biscotti.", 1),
                chat(
                    "reply",
                    "Biscotti is a fine name for a ferret.",
                    1,
                    "assistant",
                    metadata={"loaded": ["hello"]},
                ),
                chat(
                    "refusal", "I don't have that in my memory.", 1, "assistant", metadata={"refused": True}
                ),
            ]
        )
        facts = "identity | home | Tartu\npets | ferret's name | Biscotti"
        list(form(kernel.store, Scripted(facts, "The user lives in Tartu with a ferret called Biscotti.")))
        kernel.add(
            [
                Memory("My gym locker is 5821.", "gym", source_timestamp="2024-03-02"),
                Memory("Answer briefly.", "brief", pinned=True),
                Memory("The parking ticket is 0419.", "ticket", expires_at="2024-03-03"),
                Memory(
                    "Café Žižkov serves 抹茶 🍵.",
                    "cafe",
                    type="place",
                    jurisdiction="EU",
                    metadata={"stars": [4]},
                ),
                Memory("The draft is on the desk.", "draft", kind="session", session_id="s1", confidence=0.5),
                Memory("The safe opens with 9034.", "safe"),
            ]
        )
        kernel.store.correct("gym", "My gym locker is 7730.", said_at="2024-03-12")
        erasure.delete(kernel.store, "safe")
        kernel.fill_vectors()
        held[SCOPES[0]] = scenes.contents(kernel.store)
        (FIXTURES / "export.json").write_text("".join(export(kernel.store)))
    with Kernel.open(path, scope=SCOPES[1], embedder=scenes.ToyEmbedder()) as kernel:
        kernel.add([Memory("My gym locker is 1206.", "gym", speaker="Ilse")])
        held[SCOPES[1]] = scenes.contents(kernel.store)
    shutil.copy(path, FIXTURES)
    pin("store", held)


def make_adapter(scratch):
    save_model(Path("base"))
    data = write_examples(Path(tempfile.mkdtemp(dir=scratch)), windows=160)
    train(Job(data, Path("adapter"), tiny_settings("base", learning_rate=5e-3)))
    shutil.rmtree("adapter/checkpoints")
    for file in Path("adapter").glob("metrics.*"):
        file.unlink()
    model = scenes.open_adapter(FIXTURES, scratch)
    asked = [prompt(question, day=500) for question in (GYM, POOL)]
    pin("replies", [{"messages": each, "reply": "".join(model.reply(each).pieces)} for each in asked])
    pin("prompts", scenes.prompts(model))


def make_checkpoint(scratch):
    job, steps = scenes.training_job(), count(1)
    job.data.mkdir()
    write_examples(job.data)
    train(job, stop=lambda: next(steps) >= 3)
    train(unbroken := replace(job, out=scratch / "unbroken"))
    pin("losses", [row["loss"] for row in MetricsLog(unbroken.out).rows() if row["event"] == "step"])


if __name__ == "__main__":
    FIXTURES.mkdir()
    with tempfile.TemporaryDirectory() as folder, chdir(FIXTURES):
        os.environ["PAGEFAULT_HOME"] = folder
        make_store(Path(folder))
        make_adapter(Path(folder))
        make_checkpoint(Path(folder))
