import os
import random
import shutil
from datetime import datetime

import pytest

from pagefault.data_prep.imports import DateOrder, files, load, survey
from pagefault.kernel import Memory, PagefaultError
from pagefault.kernel.store import erasure
from pagefault.kernel.store.export import export

CAR = """---
date: 2023-04-05
plate: KX19 ABC
---
# Car

## Insurance
With Aviva.

```sh
# no heading
```

Tyres
-----
### Front
32 psi

## Book the MOT
"""


@pytest.fixture
def folder(tmp_path):
    def folder(notes):
        for name, text in notes.items():
            (file := tmp_path / "notes" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
            os.utime(file, (datetime(2024, 6, 1, 12).timestamp(),) * 2)
        return tmp_path / "notes"

    return folder


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_each_piece_of_a_note_has_its_headings(encoding, ending, folder, run, texts):
    run(folder({"car.md": CAR.replace("\n", ending).encode(encoding)}) / "car.md")
    assert texts() == [
        "car:\ndate: 2023-04-05\nplate: KX19 ABC",
        "Car > Insurance:\nWith Aviva.\n\n```sh\n# no heading\n```",
        "Car > Tyres > Front:\n32 psi",
        "Car > Book the MOT",
    ]


@pytest.mark.parametrize(
    ("name", "text", "day"),
    [
        ("a.md", "---\ncreated: '2023-04-05'\n---\nHi", "2023-04-05"),
        ("2022-03-04 Monday.txt", "Hi", "2022-03-04"),
        ("2022-03-04.md", "# Diary\n## 7 May 2021\nHi", "2021-05-07"),
        ("a.md", "# 2030-01-01 Retire\nHi", "2024-06-01"),
        ("Taxes 2020.md", "# 2020\nHi", "2024-06-01"),
    ],
)
def test_when_a_note_was_written(name, text, day, folder, run, store):
    run(folder({name: text}))
    assert [each.said_at.date().isoformat() for each in store.memories()] == [day]


def test_an_ambiguous_date_asks_for_the_order(folder, run, store):
    notes = folder({"a.md": "# 01/02/2024\nHi", "b.md": "Ho"})
    with pytest.raises(PagefaultError, match="--date-order"):
        run(notes)
    run(notes, DateOrder.DAY_FIRST)
    assert store.memories()[0].said_at.month == 2


def test_a_folder_or_its_zip_gives_its_notes_and_names_the_unreadable(folder, run, texts):
    strays = {".trash/old.md": "gone", "photo.png": b"\x89PNG", "settings.json": "{", "bad.txt": b"caf\xe9!"}
    notes = folder({"a.txt": "# not a heading", "deep/PK.md": "PK is a friend.", "empty.md": ""} | strays)
    report = run(notes)
    assert texts() == ["a:\n# not a heading", "PK:\nPK is a friend."]
    assert "bad.txt" in report.examples["note that cannot be read"]
    again = (notes / "deep/PK.md", type(notes)(shutil.make_archive(notes, "zip", notes)))
    assert [(report.added, report.known) for report in map(run, again)] == [(0, 1), (0, 2)]


def test_an_edited_paragraph_is_a_new_version_and_can_change_back(folder, run, store, texts):
    run(notes := folder({"car.md": CAR}))
    before, front = texts(), store.memories()[2].id
    for psi in ("35", "32"):
        report = run(folder({"car.md": CAR.replace("32", psi)}))
        assert (report.added, report.updated, report.known) == (0, 1, 3)
    assert [each.content[-6:] for each in store.history(front)] == ["32 psi", "35 psi", "32 psi"]
    assert (sorted(texts()), run(notes).known) == (sorted(before), 4)


def test_no_old_text_stays_current_when_an_edit_joins_two_pieces(folder, run, texts):
    first, second = "Paint the fence. " * 15, "The gate code is 1180, and the spare key is under the pot."
    assert run(folder({"a.txt": f"{first}\n\n{second}"})).added == 2
    run(folder({"a.txt": f"{first[:34]}\n\n{second.replace('1180', '2291')}"}))
    assert "1180" not in str(texts()) and "2291" in str(texts())


def test_a_correction_in_the_store_stays_until_that_paragraph_is_edited(folder, run, store):
    run(notes := folder({"car.md": CAR}))
    store.correct(id := store.memories()[2].id, "The front tyres take 34 psi.")
    assert (run(notes).known, store.get(id).content) == (4, "The front tyres take 34 psi.")
    run(folder({"car.md": CAR.replace("32", "36")}))
    assert store.get(id).content.endswith("36 psi")


def test_notes_of_one_name_do_not_replace_each_other(folder, run, texts):
    shared = "# Rules\nBe tidy.\n# Gate\n"
    run(folder({"flat/keys.md": shared + "The code is 1180."}) / "flat")
    notes = folder({"shop/keys.md": shared + "The code is 7702."})
    assert (run(notes / "shop").updated, run(notes).known) == (0, 4)
    assert [text[-5:] for text in texts() if "code" in text] == ["1180.", "7702."]


def test_a_note_is_known_after_a_move_and_as_an_upload_but_an_old_copy_undoes_nothing(
    folder, run, store, texts
):
    run(notes := folder({"car.md": CAR}))
    old_zip = type(notes)(shutil.make_archive(notes, "zip", notes))
    (moved := notes.rename(notes.with_name("moved")) / "car.md").write_text(CAR.replace("32", "35"))
    assert run(moved).updated == 1
    (upload := notes.with_name("car.md")).write_text(CAR.replace("32", "38"))
    assert load(survey(upload, uploaded=True), store).updated == 1
    assert (run(old_zip).known, [text[-6:] for text in texts() if "psi" in text]) == (4, ["38 psi"])


def test_a_note_from_before_paths_were_kept_is_known_by_its_text(folder, run, store, texts):
    pieces = ["home > Bins:\nTuesday", "home > Gate:\nThe code is 1180."]
    store.add(Memory(each, source="notes", source_role="user", session_id="import:old") for each in pieces)
    run(folder({"home.md": "# Bins\nTuesday\n# Gate\nThe code is 2291."}))
    assert texts() == [pieces[0], "home > Gate:\nThe code is 2291."]


def test_what_an_earlier_version_imported_stays_erased_too(folder, run, store, texts):
    store.add([Memory("home > Gate:\nThe code is 1180.", "import:a", source="notes", source_role="user")])
    store.add([Memory("My PIN is 48213.", "import:b", source="chat-log", source_role="user")])
    erasure.erase(store, erasure.everything(store), "delete")
    run(folder({"home.md": "# Bins\nTuesday\n# Gate\nThe code is 1180."}))
    run([{"text": "My PIN is 48213."}, {"text": "Hello"}])
    assert texts() == ["home > Bins:\nTuesday", "Hello"]


HOUSE = "# Bins\nTuesday\n# Alarm\nThe code is 77412.\n# Boiler\nServiced in May.\n"


@pytest.mark.parametrize(
    ("later", "added"),
    [
        (HOUSE, 0),
        ("# Roof\nSlate\n" + HOUSE + "# Shed\nGreen", 2),
        (HOUSE.replace("77412.", "77412, then the hash key."), 0),
        (HOUSE.replace("Alarm", "Burglar alarm"), 0),
        (HOUSE.replace("# Alarm\n", ""), 0),
        (HOUSE.replace("# Alarm\nThe code is 77412.\n", "") + "# Shed\nGreen", 1),
    ],
)
def test_an_erased_paragraph_stays_erased(later, added, folder, run, store, texts):
    run(folder({"house.md": HOUSE}))
    erasure.delete(store, store.memories()[1].id)
    notes = folder({"house.md": later})
    assert [run(notes).added, run(notes).added] == [added, 0]
    assert "77412" not in "".join(export(store))
    run(notes, with_erased=True)
    assert ("77412" in str(texts()), run(notes).skipped) == ("77412" in later, {})


def test_after_any_edits_the_current_memories_hold_the_note_and_not_the_secret(folder, run, store, texts):
    chance, fresh = random.Random(0), (f"w{n}x" for n in range(10**6))

    def paragraph():
        return [next(fresh) for _ in range(chance.randrange(45, 60))]

    for trial in range(15):
        paragraphs, name = [paragraph() for _ in range(6)], f"n{trial}.txt"
        path = folder({name: "\n\n".join(map(" ".join, paragraphs))}) / name
        run(path)
        secret = chance.choice(paragraphs)
        erasure.delete(store, next(each.id for each in store.memories() if secret[0] in each.content))
        for _ in range(5):
            replaced = (edited := chance.choice(paragraphs)).pop()
            edited.append(next(fresh))
            paragraphs.insert(chance.randrange(len(paragraphs) + 1), paragraph())
            report = run(folder({name: "\n\n".join(map(" ".join, paragraphs))}) / name)
            held = set(" ".join(texts()).split())
            missing = [each for each in paragraphs if not held.issuperset(each)]
            assert replaced not in held and secret[0] not in held
            assert len(missing) == report.skipped.total()


def test_json_stays_json_under_any_name_and_its_readme_stays_out(folder, run, texts):
    notes = folder({"log.jsonl": '{"content": "a"}', "log.txt": '{"content": "b"}'})
    run(notes), run(notes / "log.txt")
    assert texts() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"name,age\n", "LibreChat, Open WebUI"),
        ("a.pdf", b"%PDF-1.7\n\xe2\xe3\xcf", "LibreChat, Open WebUI"),
        ("a.json", b'{"conversations": []}', "LibreChat, Open WebUI"),
        ("a.txt", b"text\0\1\0", "not text"),
        ("a.md", b" \n", "nothing to import"),
        ("a.md", b"x" * 101, "limit is 100 bytes"),
    ],
)
def test_what_is_no_note_is_refused(name, data, cause, folder, run, monkeypatch):
    monkeypatch.setattr(files, "MAX_NOTE", 100)
    with pytest.raises(PagefaultError, match=cause):
        run(folder({name: data}) / name)


def test_no_word_of_a_note_is_lost(folder, run, texts):
    chance, words = random.Random(0), (f"w{n}x" for n in range(10**6))
    starts = ["# ", "## ", "### ", "", "", "- ", "> ", "    ", "```", "\n", "---\n", "===\n", "k: "]

    def line():
        return chance.choice(starts) + " ".join(next(words) for _ in range(chance.choice([1, 2, 12, 60])))

    notes = {f"{n}.md": "\n".join(line() for _ in range(20)) for n in range(60)}
    run(folder(notes))
    stored = " ".join(texts())
    assert [
        word for text in notes.values() for word in text.split() if "w" in word and word not in stored
    ] == []
