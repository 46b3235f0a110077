"""Make `fixtures/second/` with the second release's own code. Never use newer code: they stand for what
users have. The rest of `fixtures/` came from this file as it is in that commit, run on 4ec3dde.

git worktree add ../released/pagefault 1329ca1
PYTHONPATH=../released:tests python -P -m release.make_fixtures
"""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from release import scenes
from release.scenes import FIXTURES, SCOPES, SECOND
from scripted import Scripted

from pagefault.inference.adapters import read_manifest, write_manifest
from pagefault.kernel import Kernel, Memory
from pagefault.kernel.feedback import give_feedback
from pagefault.kernel.forming import form
from pagefault.kernel.session import Session
from pagefault.kernel.store import backups, erasure
from pagefault.kernel.store.tunes import PersonalAdapter, Tunes


def pin(name, value):
    (SECOND / f"{name}.json").write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def make_store(scratch):
    path, held = scratch / "store.db", {}
    with Kernel.open(path, scope=SCOPES[1], embedder=scenes.ToyEmbedder()) as kernel:
        kernel.add([Memory("My gym locker is 1206.", "gym", speaker="Ilse")])
        held[SCOPES[1]] = scenes.contents(kernel.store)
    with Kernel.open(path, embedder=scenes.ToyEmbedder()) as kernel:
        store, session = kernel.store, Session(kernel)
        session.turn("I live in Tartu, and my ferret is called Biscotti.", Scripted("Lovely."))
        reply = session.turn("What is my ferret called?", Scripted("Bisquit.")).reply
        give_feedback(store, reply.id, "wrong", "Biscotti")
        list(form(store, Scripted(*["The user lives in Tartu with a ferret called Biscotti."] * 5)))
        kernel.add(
            [
                Memory("My gym locker is 5821.", "gym", source_timestamp="2024-03-02"),
                Memory("Answer briefly.", "brief", pinned=True),
                Memory("Café Žižkov serves 抹茶 🍵.", "cafe", type="place", metadata={"stars": [4]}),
                Memory("The safe opens with 9034.", "safe"),
            ]
        )
        store.correct("gym", "My gym locker is 7730.", said_at="2024-03-12")
        erasure.delete(store, "safe")
        kernel.fill_vectors()
        held[SCOPES[0]] = scenes.contents(store)
        store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copy(path, SECOND)  # Before it notes where its backups are.
        backups.write_backup(store, SECOND / "backup.db")
        backups.write_export(store, SECOND / "export.json")
    pin("store", held)


def make_personal_adapter():
    tunes = Tunes(SECOND / "store.db", SCOPES[0])
    folder = shutil.copytree(FIXTURES / "adapter", tunes.next_folder())
    write_manifest(folder, replace(read_manifest(folder), prompt_version=2, scope=SCOPES[0]))
    tunes.add(PersonalAdapter(folder, "general", ["gym"], "2024-03-20T09:00:00+01:00", {"wins": True}))
    tunes.use(1)


if __name__ == "__main__":
    SECOND.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        make_store(Path(folder))
    make_personal_adapter()
    pin("prompts", {version: scenes.prompts(version) for version in (1, 2)})
