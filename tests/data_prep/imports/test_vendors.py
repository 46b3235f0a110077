import json
import zipfile
from datetime import UTC, datetime

import pytest

from pagefault.data_prep.imports import files
from pagefault.data_prep.imports.markup import strip_citations
from pagefault.kernel import PagefaultError
from pagefault.kernel.store import erasure


def said(role, *parts, time=None, kind="text", **fields):
    return {
        "author": {"role": role},
        "create_time": time,
        "content": {"content_type": kind, "parts": parts},
    } | fields


def chatgpt(id, *messages, **fields):
    nodes = {f"n{n}": {"parent": f"n{n - 1}", "message": each} for n, each in enumerate([None, *messages])}
    return {
        "id": id,
        "create_time": 1683554160.5,
        "mapping": nodes,
        "current_node": f"n{len(messages)}",
    } | fields


def claude(uuid, sender, text, parent=None, minute=0, **fields):
    created = f"2024-02-03T10:0{minute}:00.000000Z"
    return {
        "uuid": uuid,
        "sender": sender,
        "text": text,
        "parent_message_uuid": parent,
        "created_at": created,
    } | fields


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path


def test_chatgpt_keeps_only_what_was_shown(run, store, texts):
    spoken = {"content_type": "audio_transcription", "text": "aloud"}
    conversation = chatgpt(
        "c",
        said("system", "Be helpful"),
        said("user", "profile", metadata={"is_visually_hidden_from_conversation": True}),
        said("user", {"content_type": "image_asset_pointer"}, "Look", None, spoken, kind="multimodal_text"),
        said("assistant", "hmm", kind="thoughts"),
        said("assistant", "search(x)", recipient="web"),
        said("tool", "results"),
        said("assistant", ""),
        said("assistant", "A cat.【3†source】", time=1683554200),
    )
    conversation["mapping"]["edit"] = {"parent": "n2", "message": said("user", "abandoned")}
    report = run([conversation, chatgpt("private", said("user", "secret"), is_do_not_remember=True)])
    assert texts() == ["Look\n\naloud", "A cat."]
    assert [(each.source_role, each.when.timestamp()) for each in store.memories()] == [
        ("user", 1683554160.5),
        ("assistant", 1683554200),
    ]
    assert not report.skipped
    assert report.left_out == {
        "system, tool, hidden or reasoning message": 5,
        "message on an abandoned branch": 1,
        "message without text": 1,
        "conversation marked as not to be remembered": 1,
    }


def test_without_a_current_node_the_newest_branch_counts(run, texts):
    conversation = chatgpt("c", said("user", "Hi"), said("assistant", "new", time=1.7e9), current_node=None)
    conversation["mapping"]["old"] = {"parent": "n1", "message": said("assistant", "old", time=1.6e9)}
    run(conversation)
    assert texts() == ["Hi", "new"]


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ("Open late. \ue200cite\ue202turn0search1\ue201 Go!", "Open late. Go!"),
        ('Visit \ue200entity\ue202["city","Tartu","Estonia"]\ue201 soon', "Visit Tartu soon"),
        ("See \ue200url\ue202the docs\ue202turn0search0\ue201.", "See the docs."),
        ("【重要】 stays", "【重要】 stays"),
    ],
)
def test_citations_go_and_linked_names_stay(marked, plain):
    assert strip_citations(marked) == plain


def test_claude_prefers_text_blocks_and_follows_the_newest_branch(run, store, texts):
    blocks = [
        {"type": "thinking", "thinking": "hmm"},
        {"type": "text", "text": "Hello"},
        {"type": "tool_use"},
    ]
    branched = [
        claude("a", "human", "Hi", "00000000-0000-4000-8000-000000000000"),
        claude("c", "assistant", "hmm Hello", "a", 2, content=blocks),
        claude("b", "assistant", "first try", "a", 1),
    ]
    flat = [claude("a", "human", "one", content=[]), claude("b", "assistant", "two")]
    run([{"uuid": "new", "chat_messages": branched}, {"uuid": "old", "chat_messages": flat}])
    assert texts() == ["Hi", "Hello", "one", "two"]
    assert store.get("claude:new:c").when == datetime(2024, 2, 3, 10, 2, tzinfo=UTC)


def test_odd_conversations_do_not_stop_the_rest(run, texts):
    loop = chatgpt("loop", said("user", "round"))
    loop["mapping"]["n0"]["parent"] = "n1"
    long = chatgpt("long", said("user", "x" * 2_000_001), said("user", "half \ud83d emoji"))
    report = run([{"mapping": None}, {"mapping": [1]}, {"title": "bare"}, 7, loop, long])
    assert texts() == ["round", "half \ufffd emoji"]
    assert (report.skipped.total(), report.left_out.total()) == (4, 1)
    assert "record 2" in report.examples["record of an unexpected shape"]
    assert "2,000,000" in report.examples["message that cannot be stored"]


def test_a_later_export_adds_only_what_is_new_and_respects_changes(run, store, texts):
    messages = [said("user", word) for word in ("apples", "pears", "plums", "figs")]
    run([chatgpt("c", *messages[:3])])
    erasure.delete(store, "chatgpt:c:n1")
    store.correct("chatgpt:c:n2", "quinces")
    report = run([chatgpt("c", *messages)])
    assert (report.added, report.known, report.skipped.total()) == (1, 2, 1)
    assert texts() == ["plums", "quinces", "figs"]


@pytest.mark.parametrize("unzip", [False, True])
def test_a_split_export_is_read_and_its_other_files_are_ignored(unzip, run, texts, tmp_path):
    members = {
        "export/conversations-001.json": [chatgpt("b", said("user", "two"))],
        "export/conversations-000.json": [chatgpt("a", said("user", "one"))],
        "export/message_feedback.json": [{"id": "f", "rating": "thumbs_up", "content": "{}"}],
        "export/file-upload.json": "{broken",
        "export/chat.html": "<html>",
        "__MACOSX/export/._conversations-000.json": "\0\5",
    }
    path = zipped(tmp_path / "download", members)
    if unzip:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "folder")
    assert run(path).added == 2
    assert texts() == ["one", "two"]


def test_a_cut_member_or_a_cut_zip_changes_nothing(run, texts, tmp_path):
    whole = [chatgpt("a", said("user", "one"))]
    path = zipped(tmp_path / "a.zip", {"conversations-000.json": whole, "conversations-001.json": '[{"mapp'})
    with pytest.raises(PagefaultError, match=r"conversations-001\.json is cut short"):
        run(path)
    with pytest.raises(PagefaultError, match="cut short"):
        run(path.read_bytes()[:-30])
    assert texts() == []


def test_a_zip_past_the_limit_or_of_zips_is_refused(run, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNZIPPED", 1000)
    with pytest.raises(PagefaultError, match="unzips to 1,001 bytes"):
        run(zipped(tmp_path / "a.zip", {"conversations.json": " " * 1001}))
    with pytest.raises(PagefaultError, match="holds other zips"):
        run(zipped(tmp_path / "b.zip", {"Conversations.zip": ""}))
