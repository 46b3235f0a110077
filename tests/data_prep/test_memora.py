import json

from pagefault.data_prep.memora import read_memora


def test_only_what_was_said_is_read(tmp_path):
    turns = [
        {"speaker": "user_agent", "message": "I took up rowing.", "share_memory": True},
        {"speaker": "ai_agent", "message": " "},
        {"speaker": "ai_agent", "message": "Where do you row?"},
    ]
    path = tmp_path / "memora.json"
    path.write_text(json.dumps({"personas": {"rower": {"conversations": [{"conversation": turns}]}}}))
    assert [(each.source_role, each.content) for each in read_memora(path, "rower")] == [
        ("user", "I took up rowing."),
        ("assistant", "Where do you row?"),
    ]
