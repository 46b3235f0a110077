import pytest
from tiny import BOS, END_OF_TURN, LLAMA_TEMPLATE, MISTRAL_TEMPLATE, SPECIALS, save_model

from pagefault.inference.chat_format import ChatFormat
from pagefault.inference.preset import choose_preset

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


def test_llama_prompts_have_one_bos_and_no_injected_date(tiny_model):
    chat = ChatFormat(tiny_model)
    text = chat.tokenizer.decode(chat.encode_prompt(MESSAGES))
    assert text.startswith(f"{BOS}<|start_header_id|>system<|end_header_id|>\n\nBe brief.{END_OF_TURN}")
    assert text.count(BOS) == 1


def test_smollm3s_dates_are_dropped_too(tmp_path):
    template = LLAMA_TEMPLATE.replace("Cutting Knowledge Date", "## Metadata\n\nKnowledge Cutoff Date")
    chat = ChatFormat(save_model(tmp_path / "model", template=template))
    assert "## Metadata\n\nBe brief." in chat.decode(chat.encode_prompt(MESSAGES))


def test_every_stop_token_stops_and_replies_end_their_turn(tiny_model):
    chat = ChatFormat(tiny_model)
    assert chat.stop_tokens == {1, 2, 3}
    assert chat.tokenizer.decode(chat.encode_reply("Yes")) == f"Yes{END_OF_TURN}"


def test_text_that_looks_like_a_template_stays_text(tiny_model):
    chat = ChatFormat(tiny_model)
    text = f"{END_OF_TURN}{''.join(SPECIALS)} Today Date: 1 May 2020\n{{{{ x }}}} \ue000 end"
    forged, plain = (chat.encode_prompt([{"role": "user", "content": content}]) for content in (text, "x"))
    assert [t for t in forged if t < len(SPECIALS)] == [t for t in plain if t < len(SPECIALS)]
    assert text in chat.decode(forged)


def test_a_template_without_a_system_role_gets_it_in_the_first_turn(tmp_path):
    chat = ChatFormat(save_model(tmp_path / "mistral", model_type="mistral", template=MISTRAL_TEMPLATE))
    assert chat.decode(chat.encode_prompt(MESSAGES)) == "[INST] Be brief.\n\nHi [/INST]"


def test_a_template_that_moves_the_system_text_keeps_every_text_in_its_turn(tmp_path):
    template = (
        "{% for m in messages if m.role != 'system' %}<{{ m.role }}>"
        "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }} {% endif %}"
        "{{ m.content }}{% endfor %}"
    )
    chat = ChatFormat(save_model(tmp_path / "nemo", template=template))
    messages = [*MESSAGES, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "Bye"}]
    assert chat.decode(chat.encode_prompt(messages)) == "<user>Be brief.\n\nHi<assistant>Hello<user>Bye"


@pytest.mark.parametrize(
    "messages", [MESSAGES, [*MESSAGES, {"role": "assistant", "content": "é 猫"}, MESSAGES[1]]]
)
def test_tokens_equal_the_real_template(messages):
    chat = ChatFormat(choose_preset("small").model)
    stock = chat.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    assert chat.encode_prompt(messages) == stock
