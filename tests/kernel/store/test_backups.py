import json
import resource
import subprocess
import sys

import pytest

from pagefault.data_prep.imports import load, survey
from pagefault.kernel import Memory, PagefaultError, files
from pagefault.kernel.store import Store, backups, erasure, media, restoring
from pagefault.kernel.store.tunes import Tunes
from pagefault.kernel.store.verify import verify

PICTURE = media.Attachment("photo", "cat.png", "image/png", b"\x89PNG\r\n a cat")
WRITERS = [backups.write_export, backups.write_backup]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "copies" / "backup"


def beside(file):
    return [each.name for each in file.parent.iterdir()]


def everything(store):
    return [memory for _, memory in store.scan(expired=True)]


def with_picture(store):
    with store.transaction():
        store.add([Memory("Look.", id="photo", metadata={"image": PICTURE.name})])
        media.attach(store, PICTURE)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("texts", [[], ["something else"]])
def test_another_store_does_not_replace_a_backup(write, texts, store, out, tmp_path):
    store.add([Memory("sesame")])
    write(store, out)
    good = out.read_bytes()
    with Store(tmp_path / "other.db", store.scope) as other:
        other.add(map(Memory, texts))
        with pytest.raises(PagefaultError, match="--force"):
            write(other, out)
        assert (out.read_bytes(), beside(out)) == (good, [out.name])
        write(other, out, force=True)
    assert b"sesame" not in out.read_bytes()


@pytest.mark.parametrize("write", WRITERS)
def test_a_store_replaces_its_own_backup_but_not_one_that_is_ahead_of_it(write, store, out, tmp_path):
    store.add([Memory("one")])
    backups.write_backup(store, earlier := tmp_path / "earlier.db")
    write(store, out)
    store.add([Memory("quokka")])
    write(store, out)
    assert (b"quokka" in out.read_bytes(), out.stat().st_mode & 0o777) == (True, 0o600)
    with Store(earlier, store.scope) as behind, pytest.raises(PagefaultError, match="never had"):
        write(behind, out)


def test_an_emptied_scope_and_the_other_kind_of_copy_are_refused(store, out):
    store.add([Memory("sesame")])
    for first, second in (WRITERS, WRITERS[::-1]):
        first(store, out, force=True)
        with pytest.raises(PagefaultError, match=r"whole store|not a backup"):
            second(store, out)
    backups.write_export(store, out, force=True)
    erasure.forget_scope(store)
    with pytest.raises(PagefaultError, match="has no memories"):
        backups.write_export(store, out)


def test_an_export_that_fails_halfway_leaves_the_old_one_and_no_draft(store, out):
    store.add([Memory("one"), Memory("two", id="b")])
    backups.write_export(store, out)
    good = out.read_bytes()
    store.db.execute("UPDATE memories SET metadata = '{' WHERE id = 'b'")
    with pytest.raises(PagefaultError, match="row 2 is damaged"):
        backups.write_export(store, out)
    assert (out.read_bytes(), beside(out)) == (good, [out.name])


@pytest.mark.parametrize("write", WRITERS)
def test_a_full_disk_leaves_the_old_copy_and_nothing_else(write, store, out):
    store.add([Memory("one")])
    write(store, out)
    good, limits = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    store.add([Memory("long " * 300_000) for _ in range(3)])
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(PagefaultError, match="Nothing was replaced"):
            write(store, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (out.read_bytes(), beside(out)) == (good, [out.name])


def test_a_backup_has_every_scope_and_only_what_was_committed(store, path, out):
    with_picture(store)
    with Store(path, "user:bob") as bob:
        bob.add([Memory("kept")])
        with bob.transaction():
            bob.add([Memory("half done")])
            store.db.execute("PRAGMA busy_timeout = 0")
            backups.write_backup(store, out)
    assert beside(out) == [out.name]
    with Store(out, "user:bob") as bob, Store(out, store.scope) as alice:
        assert [each.content for each in bob.memories()] == ["kept"]
        assert media.find(alice, PICTURE.name) == PICTURE
    assert verify(out) == []


def test_a_restore_brings_back_summaries_and_images(store, out):
    with_picture(store)
    cites = {"metadata": {"sources": ["gone"]}}
    store.add(
        [Memory("the 3rd", id="day", type="detail", **cites), Memory("A trip", type="summary", **cites)]
    )
    store.db.execute("DELETE FROM links")  # As when the message was cleared.
    store.correct("day", "the 4th")
    backups.write_export(store, out)
    with Store(":memory:") as fresh:
        assert [load(survey(out), fresh).added for _ in range(2)] == [4, 0]
        assert everything(fresh) == everything(store)
        assert list(media.attachments(fresh)) == [PICTURE]


def test_an_image_can_be_restored_into_another_scope_of_its_store(store, path, out):
    with_picture(store)
    backups.write_export(store, out)
    with Store(path, "user:bob") as bob:
        load(survey(out), bob)
        assert media.find(bob, bob.get("photo").metadata["image"]).data == PICTURE.data
        assert media.find(bob, PICTURE.name) is None


def test_an_export_cannot_bring_a_page_in_as_an_image(store, out):
    with_picture(store)
    backups.write_export(store, out)
    records = json.loads(out.read_text())
    out.write_text(json.dumps([*records[:-1], records[-1] | {"type": "text/html"}]))
    with Store(":memory:") as fresh:
        assert (load(survey(out), fresh).skipped.total(), list(media.attachments(fresh))) == (1, [])


def test_a_later_export_brings_an_earlier_restore_up_to_date(store, out):
    store.add([Memory("Rome", id="home")])
    with Store(":memory:") as copy:
        for moves in ([], ["Oslo", "Rome"], ["Lima"], []):
            for city in moves:
                store.correct("home", city)
            backups.write_export(store, out)
            report = load(survey(out), copy)
            assert (report.skipped, everything(copy)) == ({}, everything(store))


def test_the_backups_that_may_hold_a_memory_are_known(store, path, tmp_path):
    store.add([Memory("early")])
    backups.write_export(store, tmp_path / "before")
    store.add([Memory("secret", id="x")])
    for write, name in zip([*WRITERS, *WRITERS], ("export", "backup", "thrown away"), strict=False):
        write(store, tmp_path / name)
    (tmp_path / "thrown away").unlink()
    with Store(path, "user:bob") as bob:
        backups.write_export(bob, tmp_path / "bob")
    assert sorted(each.name for each in backups.made_since(store, ["x"])) == ["backup", "export"]


def test_the_draft_of_a_killed_process_is_removed_and_that_of_a_live_one_is_not(out):
    killed = "import os, sys, pathlib, pagefault.kernel.files as f\n"
    killed += "with f.replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", killed, out], check=True)
    assert len(beside(out)) == 1
    with files.replacing(out) as first:
        files.write_text(out, "second")
        first.write(b"first")
    assert (out.read_text(), beside(out)) == ("first", [out.name])


def test_where_there_is_a_full_sync_it_is_used(out, monkeypatch):
    calls = []
    monkeypatch.setattr(files.fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(files.fcntl, "fcntl", lambda _, command: calls.append((command, out.exists())))
    files.write_text(out, "x")
    assert calls == [(51, False), (51, True)]  # The draft, and then the folder.


def test_erasure_removes_the_draft_of_a_killed_backup(store, out):
    store.add([Memory("sesame", id="a")])
    killed = "import os, sys, pathlib, pagefault.kernel.store.backups as b, pagefault.kernel.files as f\n"
    killed += (
        "f.sync_path = lambda _: os._exit(0)\nb.write_backup(b.Store(sys.argv[1]), pathlib.Path(sys.argv[2]))"
    )
    subprocess.run([sys.executable, "-c", killed, store.path, out], check=True)
    assert len(beside(out)) == 1
    erasure.delete(store, "a")
    assert beside(out) == []


def test_a_later_export_erases_only_what_an_earlier_one_brought(store, out):
    store.add([Memory("PIN 48213", id="pin"), Memory("Rome", id="home"), Memory("figs", id="own")])
    backups.write_export(store, out)
    with Store(":memory:") as copy:
        copy.add([Memory("plums", id="own")])
        load(survey(out), copy)
        copy.correct("home", "Oslo")
        for id in ("pin", "home", "own"):
            erasure.delete(store, id)
        backups.write_export(store, out, force=True)
        load(survey(out), copy)
        assert [each.content for each in everything(copy)] == ["plums", "Oslo"]


@pytest.mark.parametrize("with_erased", [False, True])
def test_one_call_restores_a_backup_with_its_adapters(with_erased, path, out, monkeypatch):
    monkeypatch.setattr(backups, "_PART", 4)
    (weights := Tunes(path, "user:default").folder / "1" / "weights").parent.mkdir(parents=True)
    weights.write_bytes(b"0123456789")
    weights.with_name("empty").touch()
    with Store(path) as store:
        store.add([Memory("kept"), Memory("sesame", id="a")])
        backups.write_backup(store, out)
        erasure.delete(store, "a")
        store.add([Memory("later")])
        with pytest.raises(PagefaultError, match="is in use"):
            restoring.restore(out, path)
    weights.write_bytes(b"changed")
    assert restoring.restore(out, path, with_erased=with_erased) == (not with_erased)
    assert (weights.read_bytes(), sorted(beside(weights))) == (b"0123456789", ["empty", "weights"])
    assert not [name for name in beside(path) if "draft" in name] and verify(path) == []
    with Store(path) as store, Store(f"{path}.before-restore") as before:
        assert [each.content for each in everything(store)] == ["kept", "sesame"][: 1 + with_erased]
        assert [each.content for each in everything(before)] == ["kept", "later"]


def test_a_damaged_store_can_be_restored_and_a_damaged_backup_replaces_nothing(store, out, tmp_path):
    store.add([Memory("kept")])
    backups.write_backup(store, out)
    (broken := tmp_path / "broken.db").write_text("not a database, " * 100)
    restoring.restore(out, broken)
    out.write_bytes(out.read_bytes()[:20_000])
    with pytest.raises(PagefaultError, match="is damaged"):
        restoring.restore(out, broken)
    with Store(broken, store.scope) as restored:
        assert everything(restored) == everything(store)


def test_going_back_and_forward_again_does_not_undo_an_erasure(path, tmp_path):
    with Store(path) as store:
        for name in ("monday", "friday"):
            store.add([Memory(name, id=name)])
            backups.write_backup(store, tmp_path / name)
        erasure.delete(store, "friday")
    assert [restoring.restore(tmp_path / name, path) for name in ("monday", "friday")] == [0, 1]
    assert verify(path) == []
