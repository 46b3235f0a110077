import json

import pytest

from pagefault.kernel import PagefaultError

ROOT = "00000000-0000-0000-0000-000000000000"


def libre(id, parent, text, minute, **fields):
    return {
        "messageId": id,
        "parentMessageId": parent,
        "isCreatedByUser": id.startswith("q"),
        "sender": "Ann",
        "text": text,
        "createdAt": f"2024-04-17T12:0{minute}:00.000Z",
    } | fields


def webui(id, parent, content, **fields):
    role = "user" if id.startswith("q") else "assistant"
    return {"id": id, "parentId": parent, "role": role, "content": content, "timestamp": 1700000000} | fields


def history(current, *messages):
    return {"history": {"currentId": current, "messages": {each["id"]: each for each in messages}}}


@pytest.mark.parametrize("recursive", [False, True])
def test_librechat_keeps_the_newest_branch_without_thoughts_or_errors(recursive, run, store):
    parts = [
        {"type": "think", "think": "hmm"},
        {"type": "text", "text": {"value": r"Wren.\ue202turn0search1"}},
    ]
    question, old = libre("q1", ROOT, "A name?", 0), libre("a1", "q1", "Heron.", 1)
    new, again = libre("a2", "q1", "", 2, content=parts), libre("q2", "a2", "Why?", 3)
    failed = libre("a3", "q2", "Rate limit", 4, error=True)
    tree = [question | {"children": [new | {"children": [again | {"children": [failed]}]}, old]}]
    messages = {"messagesTree": tree} if recursive else {"messages": [question, new, again, failed, old]}
    report = run({"conversationId": "c", **messages})
    assert [(each.source_role, each.content, each.when.minute) for each in store.memories()] == [
        ("user", "A name?", 0),
        ("assistant", "Wren.", 2),
        ("user", "Why?", 3),
    ]
    assert report.left_out == {"message on an abandoned branch": 1, "error message": 1}
    assert run({"conversationId": "c", **messages}).added == 0


def test_a_long_librechat_tree_on_one_line(run):
    opened = (json.dumps(libre(f"q{n}", f"q{n - 1}", "Hi", 0))[:-1] + ',"children":[' for n in range(700))
    assert (
        run(('{"conversationId":"c","messagesTree":[' + "".join(opened) + "]}" * 701).encode()).added == 700
    )


@pytest.mark.parametrize("wrapped", [False, True])
def test_open_webui_keeps_the_branch_that_was_shown(wrapped, run, store):
    output = [
        {"type": kind, "content": [{"type": "output_text", "text": text}]}
        for kind, text in (("reasoning", "hmm"), ("message", "It is small."))
    ]
    chat = history(
        "a3",
        webui("q1", None, "A name?"),
        webui("a1", "q1", '<details type="reasoning" done="true">\n> hmm\n</details>\nWren.'),
        webui("q2", "a1", "Why?"),
        webui("a3", "q2", "", output=output),
        webui("a2", "q1", "Heron.", timestamp=1800000000),
    )
    export = [{"id": "c", "chat": chat} if wrapped else chat]
    assert [run(export).added for _ in range(2)] == [4, 0]
    assert [each.content for each in store.memories()] == ["A name?", "Wren.", "Why?", "It is small."]
    assert {(each.source, each.when.timestamp()) for each in store.memories()} == {("open-webui", 1700000000)}


def test_an_administrators_export_of_everyone_is_refused(run, texts):
    chat = history("q", webui("q", None, "My PIN is 4417."))
    with pytest.raises(PagefaultError, match="several Open WebUI users"):
        run([{"id": user, "user_id": user, "chat": chat} for user in ("ann", "bob")])
    assert texts() == []
