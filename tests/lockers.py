"""A task small enough for a tiny model to learn in seconds."""

import json
from dataclasses import asdict
from datetime import date

from pagefault.inference.adapters import Lora
from pagefault.kernel import Limits, Window
from pagefault.kernel.prompt import build_prompt
from pagefault.training.settings import Settings

GYM, POOL = "What is my gym locker?", "What is my pool locker?"
LIMITS = Limits(memories=4, tokens=200, reloads=1, reload_memories=2, reload_tokens=100)


def prompt(question, day=1):
    window = Window(text=f"[{day} May 2023]\nUser: My gym locker is 5821." if day % 3 else "User: gym 5821")
    return build_prompt(window, question, today=date(2023, 6, day))


def write_examples(folder):
    for name, days in (("train", range(1, 9)), ("valid", (9, 10))):
        rows = [
            {"messages": [*prompt(question, day), {"role": "assistant", "content": reply}], "window": day}
            for day in days
            for question, reply in ((GYM, "5821"), (POOL, "CONTEXT_NEEDED: pool"))
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    manifest = {"limits": asdict(LIMITS), "train_conversations": ["c1"], "valid_conversations": ["c2"]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def tiny_settings(model, **changes):
    fields = {"bits": 4, "lora": Lora(2, 8, 2.0), "learning_rate": 1e-2, "max_tokens": 512, "validations": 2}
    return Settings(model, **fields | changes)
