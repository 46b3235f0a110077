import os
import random
import shutil
from datetime import datetime

import pytest

from pagefault.data_prep.imports import DateOrder, files
from pagefault.kernel import PagefaultError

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


def test_an_edited_note_adds_only_what_changed(folder, run, texts):
    run(notes := folder({"car.md": CAR.replace("date:", "seen:")}))
    (notes / "car.md").write_text(CAR.replace("date:", "seen:").replace("32", "35"))
    assert (run(notes).added, texts()[-1]) == (1, "Car > Tyres > Front:\n35 psi")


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
