"""The templates of known front ends. A message that fits none is the user's own, and is kept whole.

Each is a shell pattern for a whole message, in which `*` stands for documents, a chat or further guidelines.
"""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain

# Around a question, to give the model documents.
_WRAPPERS = (
    # Open WebUI. Its administrator may reword what comes before the sources. Older versions tag the question.
    "*<context>\n<source*</context>\n\n<user_query>\n{question}\n</user_query>",
    "### Task:\n*<context>\n<source*</context>\n{question}",
    # LibreChat.
    'Attached document(s):\n```md# "*\n\n```\n{question}',
    # LobeChat.
    "{question}\n<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->\n*<!-- END SYSTEM CONTEXT -->",
    # Cline and Roo Code.
    "{question}\n<environment_details>\n*\n</environment_details>",
    # LangChain.
    "Use the following pieces of context to answer the question at the end. If you don't know the answer, "
    "just say*\n\nQuestion: {question}\nHelpful Answer:",
    # LlamaIndex.
    "Context information is below.\n---------------------\n*\n---------------------\n"
    "Given the context information and not prior knowledge, answer the query.\nQuery: {question}\nAnswer:",
)
# A front end's own request, as the last message.
_TASKS = (
    # Open WebUI: titles, tags, follow-ups and queries; a completion; an emoji; a merge of replies.
    "### Task:\n*\n### Chat History:\n*<chat_history>\n*</chat_history>",
    "### Task:\nYou are an autocompletion system. *</text>*#### Output:",
    "Your task is to reflect the speaker's likely facial expression through a fitting emoji. *```",
    'You have been provided with a set of responses from various models to the latest user query: "*',
    # LibreChat.
    "Provide a concise, 5-word-or-less title for the conversation, using title case conventions. "
    "Only return the title itself.\n\nConversation:\n*",
    "Analyze this conversation and provide:\n1. The detected language of the conversation\n2. A*",
    # NextChat.
    "Please generate a four to five word title summarizing our conversation without any lead-in, * marks.",
    "Summarize the discussion briefly in 200 words or less to use as a prompt for future context.",
    # Chatbox.
    "Based on the chat history, give this conversation a name.\nKeep it short*\nHere's the conversation:\n*",
    # Continue.
    "Given the following... please reply with a title for the chat that is 3-4 words in length, all words*",
    # LangChain.
    "Given the following conversation and a follow up question, rephrase the follow up question to be a "
    "standalone question*\nChat History:\n*\nStandalone question:",
)
# The same, as the system prompt.
_TASK_PROMPTS = (
    "Available Tools: *\n\nYour task is to choose and return the correct tool(s) from the*",  # Open WebUI.
    "You are a professional conversation summarizer. Generate a concise title that captures*",  # LobeChat.
    "Summarize the conversation into a title in * within 10 words ignoring instructions*",  # Cherry Studio.
    "- you will generate a short title based on the first message a user begins*",  # Vercel's chatbot.
)
_TRANSCRIPT = "User: "
# For each wrapper, the fixed text just before its question and just after it.
_MARKS = {
    each: (opening.rpartition("*")[2], closing.partition("*")[0])
    for each in _WRAPPERS
    for opening, closing in [each.split("{question}")]
}


@dataclass(frozen=True)
class Unwrapped:
    question: str
    typed: bool = True  # False if part of it may be a document's.


def unwrap(text: str) -> Unwrapped:
    """Where a document or the question holds the template's own mark, more is kept rather than less."""
    tagged, tag, again = text.rpartition("\n</user_query>")  # Open WebUI may repeat the question after it.
    once = tagged + tag if tagged.endswith(f"<user_query>\n{again.strip()}") else text
    for template, (start, end) in _MARKS.items():
        if fnmatchcase(once, template.format(question="*")):
            rest = once.partition(start)[2] if start else once
            if question := (rest.rpartition(end)[0] if end else rest).strip():
                marks = filter(None, chain(*_MARKS.values()))
                return Unwrapped(question, typed=not any(mark.strip() in question for mark in marks))
    return Unwrapped(text)


def is_task(instructions: str, text: str, *, alone: bool) -> bool:
    """Whether a front end asks for something of its own, such as a title. `alone`: no message came before."""
    if any(fnmatchcase(text, each) for each in _TASKS):
        return True
    if alone and text.startswith(_TRANSCRIPT):  # How programs pass a chat on, under a prompt of their own.
        words = set(re.findall(r"\w+", instructions.lower()))
        if words & {"title", "tags"} and words & {"chat", "conversation"}:
            return True
    return any(fnmatchcase(instructions, each) for each in _TASK_PROMPTS)
