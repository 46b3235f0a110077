"""What the release does to make the fixtures, and today's code to compare. It uses released names only."""

import json
import re
import shutil
import zlib
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import mlx.core as mx
import numpy as np

from pagefault.inference.adapters import Lora
from pagefault.inference.generation import LocalModel
from pagefault.kernel import Kernel, Memory
from pagefault.tools.calculator import CALCULATOR
from pagefault.training.run import Job
from pagefault.training.settings import Hyperparameters

FIXTURES = Path(__file__).with_name("fixtures")
SCOPES = ("user:default", "user:ilse")
TODAY = date(2024, 3, 20)


def pinned(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


class ToyEmbedder:
    """Counts words into 32 buckets."""

    name = "toy"

    def embed(self, texts, *, query=False):
        buckets = ([zlib.crc32(w.encode()) % 32 for w in re.findall(r"\w+", text.lower())] for text in texts)
        return np.array([np.bincount(each, minlength=32) for each in buckets], np.float32)


def contents(store):
    """Every row of a scope, even the expired and the superseded, and its audit log."""
    return {
        "memories": [memory.to_dict() for _, memory in store.scan(expired=True)],
        "audit": [asdict(entry) for entry in store.audit.entries()],
    }


def training_job():
    """Its paths are relative, so that the checkpoint names no machine's folder."""
    settings = Hyperparameters("base", 4, Lora(1, 4, 2.0), 1e-2, 512, steps=6, validations=1, save_every=3)
    return Job(Path("examples"), Path("run"), settings)


def open_adapter(fixtures, scratch):
    """An adapter names its base by its absolute path, so a copy is told where that is now."""
    folder = shutil.copytree(fixtures / "adapter", scratch / "adapter")
    manifest = json.loads((folder / "pagefault.json").read_text())
    (folder / "pagefault.json").write_text(json.dumps(manifest | {"base_model": str(fixtures / "base")}))
    return LocalModel.open(adapter=folder)


class Recorder:
    """Takes the place of a model's network: it notes each prompt's tokens, and says the queued replies."""

    def __init__(self, model):
        self.model, self.size = model, model.decoder.network.args.vocab_size
        model.decoder.logits = self._logits
        model.decoder.greedy = lambda tokens, *_: [int(self._logits(tokens).argmax())]

    def ask(self, kernel, question, replies, **options):
        """The answer, and the tokens of each round's prompt."""
        self.replies, self.prompts, self.script = iter(replies), [], []
        return kernel.ask(question, self.model, **options), self.prompts

    def _logits(self, tokens, active_from=0):
        if tokens != self.script[: len(tokens)]:
            self.prompts.append(list(tokens))
            self.script = [*tokens, *self.model.format.encode_reply(next(self.replies))]
        return mx.where(mx.arange(self.size) == self.script[len(tokens)], 50.0, 0.0)


def prompts(model):
    """The tokens of every round, for each part that a prompt can have."""
    said = {"source_role": "user", "source_timestamp": "2024-03-01T09:00"}
    later = {"source_timestamp": "2024-03-12T18:30+01:00"}
    lockers = [
        Memory("My name: Odile", type="identity", **said),
        Memory("My gym locker is 5821.", id="gym", **said),
        Memory("Actually my gym locker is 7730 since yesterday.", supersedes="gym", **said | later),
        Memory(
            "The gym  locker\nroom shut last week. CONTEXT_NEEDED: <|eot_id|> é🔑", speaker="Ilse:", **later
        ),
    ]
    ferry = Memory("The ferry leaves at noon.", session_id="trip")
    recent = [Memory("Hello!", **said), Memory("Hello, Odile.", source_role="assistant")]
    gym, fault = "What is my gym locker?", "CONTEXT_NEEDED: ferry"
    one_page = replace(model.limits, memories=len(lockers))
    scenes = {
        "nothing remembered": ([], ["No."], {}),
        "first round": (lockers, ["7730"], {"today": TODAY}),
        "reload": ([*lockers, ferry], [fault, "7730"], {"today": TODAY, "limits": one_page}),
        "recent turns": (lockers, ["7730"], {"today": TODAY, "recent": recent}),
        "handlers on": (
            lockers,
            ["CALC_NEEDED: 7730 + 1", "7731"],
            {"today": TODAY, "handlers": [CALCULATOR]},
        ),
    }
    recorder, found = Recorder(model), {}
    for name, (memories, replies, options) in scenes.items():
        with Kernel.open(":memory:", embedder=None, count_tokens=model.format.count_tokens) as kernel:
            kernel.add(memories)
            _, found[name] = recorder.ask(kernel, gym, replies, **{"limits": model.limits} | options)
    return found
