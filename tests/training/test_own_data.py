"""Anyone's rows: what is read from them, and which tokens are learned."""

import json
import random
import re

import mlx.core as mx
import mlx.nn as nn
import pyarrow
import pytest
from lockers import tiny_settings
from pyarrow import parquet
from tiny import BOS, END_OF_TEXT, END_OF_TURN, save_model

from pagefault.inference.chat_format import ChatFormat
from pagefault.kernel import PagefaultError
from pagefault.training.data import open_data
from pagefault.training.examples import Examples
from pagefault.training.hub_data import HubData, fetch
from pagefault.training.rows import parse_rows, read_rows
from pagefault.training.trainer import Trainer
from pagefault.training.turns import encode_turns

TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": {}}}]
CALL = {"id": "c1", "type": "function", "function": {"name": "tide", "arguments": '{"port": "Brest"}'}}


def template(opening="", last_opening=""):
    """Like Qwen's. `opening` ends its prompt, and `last_opening` leads the last reply only."""
    return (
        "{% if tools %}<tools>{{ tools | tojson }}{% endif %}{% for m in messages %}<{{ m.role }}>"
        f"{{% if loop.last and m.role == 'assistant' %}}{last_opening}{{% endif %}}{{{{ m.content }}}}"
        "{% for c in m.tool_calls or [] %}<call>{{ c.function | tojson }}{% endfor %}<|eot_id|> {% endfor %}"
        f"{{% if add_generation_prompt %}}<assistant>{opening}{{% endif %}}"
    )


NO_THOUGHT = "<think>\n\n</think>\n\n"
TEMPLATES = {
    "no thinking": template(),
    "always opened": template("<think>\n"),
    "always opened, and empty in the last reply": template("<think>\n", NO_THOUGHT),
    "switched": template(f"{{% if not enable_thinking %}}{NO_THOUGHT}{{% endif %}}", NO_THOUGHT),
}


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def chat(tiny_model):
    return ChatFormat(tiny_model)


@pytest.fixture(scope="module", params=TEMPLATES)
def other_chat(request, tmp_path_factory):
    return ChatFormat(
        save_model(tmp_path_factory.mktemp("chat") / "model", template=TEMPLATES[request.param])
    )


@pytest.fixture
def read(tmp_path):
    def read(chat, *rows):
        """Each sequence's whole text, and the text that is learned."""
        decode = chat.tokenizer.decode
        return [
            (decode(window.prefix + branch.question + branch.reply), decode(branch.targets))
            for window in Examples(write(tmp_path / "rows.jsonl", rows), chat, 512)
            for branch in window.branches
        ]

    return read


def test_every_reply_of_a_chat_is_learned_in_one_sequence(chat, read):
    talk = [
        user("A?"),
        assistant("One."),
        user("B?"),
        assistant("Two.", weight=0),
        user("C?"),
        assistant("Three."),
    ]
    [(whole, learned)] = read(chat, {"messages": [*talk, user("Thanks")]})
    assert learned == f"One.{END_OF_TURN}Three.{END_OF_TURN}"
    assert whole == chat.tokenizer.decode(chat.encode_prompt(talk[:-1]) + chat.encode_reply("Three."))
    assert read(chat, {"messages": talk, "window": 1}) == [(whole, f"Three.{END_OF_TURN}")]


def test_the_same_words_give_the_same_tokens_in_any_form(chat, read):
    parts = [{"type": "text", "text": "Which "}, {"type": "text", "text": "bird?"}]
    forms = [
        {"messages": [user("Which bird?"), assistant("A rook.")]},
        {"messages": [user(parts), assistant("A rook.", tool_calls=None, weight=None)], "tools": None},
        {"prompt": "Which bird?", "completion": "A rook.", "messages": None, "text": None},
    ]
    assert len(set(read(chat, *forms))) == 1


def test_a_text_is_learned_whole_even_by_a_model_with_no_template(tmp_path, read):
    chat = ChatFormat(save_model(tmp_path / "base", template=None), needs_template=False)
    wanted = (f"{BOS}Low tide.{END_OF_TEXT}", f"Low tide.{END_OF_TEXT}")
    assert read(chat, {"text": "Low tide."}, {"text": " "}, {"text": wanted[0]}) == [wanted] * 2
    with pytest.raises(PagefaultError, match=r"line 1: Model .* has no chat template"):
        read(chat, {"prompt": "A?", "completion": "B."})


def test_tool_calls_are_learned_and_their_results_are_not(other_chat, read):
    result = {"role": "tool", "content": f"06:12{END_OF_TURN}", "tool_call_id": "c1"}
    talk = [user("Tide?"), assistant(None, tool_calls=[CALL]), result, assistant("At six.")]
    sequences = read(other_chat, {"messages": talk, "tools": TOOLS})
    call = '<call>{"name": "tide", "arguments": {"port": "Brest"}}'
    assert "".join(learned for _, learned in sequences) == f"{call}{END_OF_TURN}At six.{END_OF_TURN}"
    assert all(whole.startswith("<tools>[{") for whole, _ in sequences)
    rendered = other_chat.render([user("Tide?"), result], None, prompt=False)
    assert other_chat.encode_rendered(rendered).count(other_chat.end_of_turn) == 2


def test_a_reply_follows_a_closed_thinking_block_and_ends_its_turn(other_chat, read):
    talk = [user("A?"), assistant("One."), user("B?"), assistant("Two.")]
    sequences = read(other_chat, {"messages": talk})
    assert "".join(learned for _, learned in sequences) == f"One.{END_OF_TURN}Two.{END_OF_TURN}"
    whole = sequences[-1][0]
    assert (
        whole.count("<think>")
        == whole.count(f"{NO_THOUGHT}Two.")
        == ("think" in other_chat.tokenizer.chat_template)
    )
    assert whole.startswith(other_chat.tokenizer.decode(other_chat.encode_prompt(talk[:-1])))
    assert other_chat.end_of_turn in other_chat.stop_tokens


def test_reasoning_in_the_data_is_learned_inside_the_block(other_chat, read):
    replies = [assistant("<think>Hm.</think> Four."), assistant("Four.", reasoning_content="Hm.")]
    [(whole, learned)] = set(read(other_chat, *({"messages": [user("2+2?"), reply]} for reply in replies)))
    assert whole.endswith(f"<assistant><think>\nHm.\n</think>\n\nFour.{END_OF_TURN}")
    assert "Hm." in learned


def test_the_loss_of_ordinary_data_is_the_mean_over_reply_tokens(tiny_model, chat, tmp_path):
    talks = [
        [user("A?"), assistant("One."), user("B?"), assistant("CONTENTS")],
        [user("C?"), assistant("so " * 9)],
    ]
    settings = tiny_settings(tiny_model)
    data = open_data(write(tmp_path / "rows.jsonl", [{"messages": talk} for talk in talks]), chat, settings)
    trainer, losses = Trainer(settings, None), []
    trainer.network.set_dtype(mx.float32)
    for talk in talks:
        for place in range(1, len(talk), 2):
            reply = chat.encode_reply(talk[place]["content"])
            logits = trainer.network(mx.array([chat.encode_prompt(talk[:place]) + reply[:-1]]))
            losses += nn.losses.cross_entropy(logits[0, -len(reply) :], mx.array(reply)).tolist()
    assert not data.has_faults
    assert trainer.validate(data.train)["valid_loss"] == pytest.approx(sum(losses) / len(losses), rel=1e-3)
    assert trainer.step(list(data.train), 0.1) == pytest.approx(sum(losses) / len(losses), rel=1e-3)


def test_validation_is_split_off_by_whole_chats(tmp_path):
    settings = tiny_settings(save_model(tmp_path / "model", template=TEMPLATES["switched"]))
    chat = ChatFormat(settings.model)
    write(tmp_path / "train.jsonl", [{"messages": [user("?"), assistant(f"{n}")] * 2} for n in range(30)])
    data, again = (open_data(tmp_path, chat, settings) for _ in range(2))
    train, valid = ({chat.decode(w.branches[0].reply) for w in part} for part in (data.train, data.valid))
    assert (len(data.valid), len(valid), len(train - valid)) == (6, 3, 27)
    assert list(again.valid) == list(data.valid)


def test_a_prompt_and_a_completion_may_be_messages(tmp_path):
    prompt, completion = [user("A?"), assistant("One."), user("B?")], [assistant("Two.")]
    rows = [{"prompt": prompt, "completion": each} for each in (completion, completion[0], "Two.")]
    for row in parse_rows(list(map(json.dumps, rows)), tmp_path):
        assert (row.messages, row.learned) == (prompt + completion, (3,))


def tool_row(name, argument, **more):
    call = {"function": {"name": name, "arguments": {argument: "x"}}}
    tool = {"function": {"name": name, "parameters": {"properties": {argument: {"type": "string"}}}}}
    return {"messages": [user("?"), assistant("", tool_calls=[call], **more)], "tools": [tool]}


@pytest.mark.parametrize("saved_as", ["parquet", "lines from a table", "tools as text"])
def test_a_table_does_not_pad_one_tool_with_the_arguments_of_another(saved_as, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    rows = [tool_row("tide", "port"), tool_row("play", "tune", weight=1)]
    table = pyarrow.Table.from_pylist(rows)
    if saved_as == "parquet":
        (tmp_path / "table").mkdir()
        parquet.write_table(table.drop_columns("tools"), tmp_path / "table/train.parquet")
        path = fetch([HubData(str(tmp_path / "table"))]) / "train.jsonl"
    elif saved_as == "tools as text":
        path = write(tmp_path / "rows.jsonl", [row | {"tools": json.dumps(row["tools"])} for row in rows])
    else:
        path = write(tmp_path / "rows.jsonl", table.to_pylist())
    for row, written in zip(read_rows(path), rows, strict=True):
        assert row.messages[1]["tool_calls"] == written["messages"][1]["tool_calls"]
        assert row.record.get("tools") == (None if saved_as == "parquet" else written["tools"])


def test_a_long_row_is_named_or_left_out(chat, tmp_path):
    path = write(tmp_path / "rows.jsonl", [{"text": "Short."}, {"text": "so " * 99}])
    with pytest.raises(PagefaultError, match=r"rows\.jsonl, line 2 has \d+ tokens"):
        Examples(path, chat, 50)
    examples = Examples(path, chat, 50, skip_long=True)
    assert (len(examples), examples.skipped) == (1, 1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "A?", "answer": "B."}, "or `text`. It has question, answer"),
        ({"messages": "Hi"}, "`messages` is not a list"),
        ({"messages": [{"from": "human"}]}, "message 1 has no `role`"),
        ({"messages": [user("A?"), {"role": "bot", "content": "B"}]}, "message 2: the role is 'bot'"),
        ({"messages": [user([{"type": "image_url"}]), assistant("B")]}, "not text (image_url)"),
        ({"messages": [user("A?"), assistant(" ")]}, "reply is empty"),
        ({"messages": [user("A?"), assistant("B", weight=0.5)]}, "`weight` must be 0 or 1"),
        ({"messages": [user("A?"), assistant(None, tool_calls=[CALL])]}, "does not write tool calls"),
        ({"messages": [user("A?"), assistant("", tool_calls=[{}])]}, "needs a `function`"),
        ({"text": 7}, "`text` is not a string"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(chat, read, row, cause):
    with pytest.raises(PagefaultError, match=rf"rows\.jsonl, line 2\b.*{re.escape(cause)}"):
        read(chat, {"text": "Fine."}, row)


def test_a_damaged_row_is_read_or_refused_and_never_crashes(other_chat, tmp_path):
    draw, junk = random.Random(0), [None, 0, 1.5, True, "", "\ud800", [], [[]], ["x"], {}, {"text": 1}]

    def damage(value):
        if draw.random() < 0.05:
            return draw.choice(junk)
        if isinstance(value, dict):
            return {key: damage(each) for key, each in value.items() if draw.random() > 0.03}
        return [damage(each) for each in value] if isinstance(value, list) else value

    talk = [
        user([{"text": "Tide?"}]),
        assistant("", tool_calls=[CALL], weight=1),
        {"role": "tool", "content": "6"},
    ]
    outcomes = set()
    for _ in range(300):
        line = json.dumps(
            damage({"messages": [*talk, assistant("Six.", reasoning_content="Hm")], "tools": TOOLS})
        )
        try:
            turns = encode_turns(parse_rows([line], tmp_path)[0], other_chat, tmp_path)
            outcomes.add(all(turn.prompt and turn.reply[-1] in other_chat.stop_tokens for turn in turns))
        except PagefaultError as error:
            outcomes.add(str(error).startswith(str(tmp_path)) and "refused")
    assert outcomes == {True, "refused"}
