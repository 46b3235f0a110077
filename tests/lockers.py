"""A task small enough for a tiny model to learn in seconds."""

import json
from dataclasses import asdict
from datetime import date, timedelta
from random import Random

from scripted import Scripted

from pagefault.inference.adapters import Lora
from pagefault.kernel import Kernel, Limits, Memory, Window
from pagefault.kernel.prompt import build_prompt
from pagefault.kernel.session import Session
from pagefault.kernel.store.feedback import give_feedback
from pagefault.training.settings import Hyperparameters

GYM, POOL = "What is my gym locker?", "What is my pool locker?"
LIMITS = Limits(memories=4, tokens=200, reloads=1, reload_memories=2, reload_tokens=100)
_FILLER = ["Assistant: Noted.", "User: The swim was cold.", "User: I like tea."]


def prompt(question, day=1):
    """Each `day` gives other dates and other lines, so that only the question tells the replies apart."""
    rng = Random(day)
    said, today = (date(2023, 1, 1) + timedelta(rng.randrange(3000)) for _ in range(2))
    lines = ["User: My gym locker is 5821.", *rng.sample(_FILLER, rng.randrange(3))]
    header = [f"[{said.day} {said:%B %Y}]"] * rng.randrange(2)
    return build_prompt(Window(text="\n".join(header + lines)), question, today=today)


def write_examples(folder, windows=8):
    for name, days in (("train", range(11, 11 + windows)), ("valid", (9, 10))):
        rows = [
            {"messages": [*prompt(question, day), {"role": "assistant", "content": reply}], "window": day}
            for day in days
            for question, reply in ((GYM, "5821"), (POOL, "CONTEXT_NEEDED: swim"))
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    manifest = {"limits": asdict(LIMITS), "train_conversations": ["c1"], "valid_conversations": ["c2"]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def marked_chat(db, replies=12):
    """A store in which the user has put a guess about the pool locker right, again and again."""
    with Kernel.open(db, embedder=None) as kernel:
        kernel.add([Memory("My gym locker is 5821.", "locker", source_role="user")])
        for _ in range(replies):
            turn = Session(kernel).turn(POOL, Scripted("5821"), LIMITS)
            give_feedback(kernel.store, turn.reply.id, "unknowable")


def tiny_settings(model, **changes):
    fields = {"bits": 4, "lora": Lora(2, 8, 2.0), "learning_rate": 1e-2, "max_tokens": 512, "validations": 2}
    return Hyperparameters(model, **fields | changes)
