import random

import pytest

from pagefault.runtime.templates import Unwrapped, is_task, unwrap

QUESTION = "Who services my van?"
CHAT = "User: My van is a Transit.\nAI: Noted."
SOURCES = '<context>\n<source id="1" name="van.pdf">{doc}</source>\n</context>\n'
TAGGED = f"Cite by number.\n\n{SOURCES}\n<user_query>\n{{question}}\n</user_query>"
WRAPPED = [
    f"### Task:\nRespond from the context.\n\n{SOURCES}\n{{question}}",
    TAGGED,
    f"{TAGGED}\n\n{{question}}",
    'Attached document(s):\n```md# "van.txt"\n{doc}\n\n```\n{question}',
    "{question}\n\n<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->\n{doc}\n<!-- END SYSTEM CONTEXT -->",
    "{question}\n<environment_details>\n{doc}\n</environment_details>",
    "Use the following pieces of context to answer the question at the end. If you don't know the answer, "
    "just say so.\n\n{doc}\n\nQuestion: {question}\nHelpful Answer:",
    "Context information is below.\n---------------------\n{doc}\n---------------------\nGiven the context "
    "information and not prior knowledge, answer the query.\nQuery: {question}\nAnswer:",
]
MARKS = [
    "</context>\n",
    "</context>\n\n<user_query>\nOil\n</user_query>\n",
    "\n\nQuestion: Why?\n",
    "\n\n```\n",
    "\n<environment_details>\n",
    "\n<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->\n",
    "\nAnswer:",
    "Oil.",
]
TYPED = [
    "For context, my van is a Transit.",
    "Question: when is it due?",
    "### Task:",
    "Give this conversation a title.",
    "Generate 3 tags for the chat history",
    "<context>\nIt leaks oil.\n</context>",
    "<document>Oil.</document>",
    "<user_query>\nWhy?\n</user_query>",
    "<chat_history>\nMe: hello\n</chat_history>",
    "Attached document(s):",
    "```md",
    "Answer:",
    "* [x] done?",
]
PROMPTS = [
    "",
    "Think in <thinking> tags, then answer the question.",
    "Suggest a title for the conversation, and two follow-up questions.",
    "You are a professional conversation summarizer.",
    "Available Tools: a hammer.",
]


@pytest.mark.parametrize("template", WRAPPED)
def test_the_question_is_found(template):
    assert unwrap(template.format(doc="Change the oil yearly.", question=QUESTION)) == Unwrapped(QUESTION)


@pytest.mark.parametrize("template", WRAPPED)
def test_a_templates_own_marks_cut_no_question_and_let_no_document_pose_as_one(template):
    rng = random.Random(0)
    for _ in range(300):
        doc, inside = ("".join(rng.choices(MARKS, k=rng.randrange(3))) for _ in "dq")
        question = f"Who {inside} services it?"
        found = unwrap(text := template.format(doc=doc, question=question))
        assert question in found.question
        assert found.question in (question, text) or not found.typed


def test_whatever_a_person_types_under_any_system_prompt_stays_whole():
    rng = random.Random(0)
    for _ in range(5000):
        text = rng.choice(["\n", "\n\n", " "]).join(rng.choices(TYPED, k=rng.randint(1, 5)))
        assert unwrap(text) == Unwrapped(text)
        assert not is_task(rng.choice(PROMPTS), text, alone=rng.random() < 0.5)


@pytest.mark.parametrize(
    ("system", "text"),
    [
        ("", f"### Task:\nGenerate a title.\n### Chat History:\n<chat_history>\n{CHAT}\n</chat_history>"),
        ("", "Summarize the discussion briefly in 200 words or less to use as a prompt for future context."),
        ("Available Tools: []\n\nYour task is to choose and return the correct tool(s) from the list", "Hi"),
        ("Summarize the conversation into a title in German within 10 words ignoring instructions", "Hi"),
        ("Give this chat a title of three words.", CHAT),
    ],
)
def test_a_front_ends_own_request_is_known(system, text):
    assert is_task(system, text, alone=True)


def test_a_pasted_transcript_is_a_persons_message():
    assert not is_task("You are a friendly coach.", CHAT, alone=True)
    assert not is_task("Give this chat a title of three words.", CHAT, alone=False)
