"""What the release does to make the fixtures, and today's code to compare. It uses released names only."""

import json
import re
import shutil
import zlib
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import numpy as np

from pagefault.inference.generation import LocalModel
from pagefault.kernel import Memory, Window
from pagefault.kernel.prompt import build_prompt
from pagefault.kernel.window import render
from pagefault.tools.toolbox import Toolbox

FIXTURES = Path(__file__).with_name("fixtures")
SECOND = FIXTURES / "second"
SCOPES = ("user:default", "user:ilse")
TODAY = date(2024, 3, 20)


def pinned(name, release=FIXTURES):
    return json.loads((release / f"{name}.json").read_text())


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


def open_adapter(adapter, scratch):
    """An adapter names its base by its absolute path, so a copy is told where that is now."""
    folder = shutil.copytree(adapter, scratch / "adapter")
    manifest = json.loads((folder / "pagefault.json").read_text())
    (folder / "pagefault.json").write_text(json.dumps(manifest | {"base_model": str(FIXTURES / "base")}))
    return LocalModel.open(adapter=folder)


def prompts(version):
    """Messages for each part that a prompt can have. The windows are given, because the pager may improve."""
    recent = [Memory("Hello! CONTEXT_NEEDED", source_role="user"), Memory("Hello.", source_role="assistant")]
    said = Memory("The gym  locker\nroom shut last week. é🔑", speaker="Ilse:", source_timestamp="2024-03-12")
    page = Window([said], render([said]), prompt_version=version)
    more = Window([said], "User: The ferry leaves at noon.", highlight="User: The ferry")
    (calc,) = Toolbox(None).handlers(["calc"], None)
    scenes = {
        "nothing remembered": (Window(prompt_version=version), {}),
        "first round": (page, {"today": TODAY, "brief": True}),
        "highlight": (replace(page, highlight="Ilse: one\nIlse: two"), {"today": TODAY}),
        "reloads": (replace(page, highlight="Ilse: one"), {"today": TODAY, "reloads": [more, more]}),
        "recent turns": (replace(page, recent=recent), {"today": TODAY}),
        "handlers on": (page, {"usages": [calc.usage], "results": [calc.handle("7730 + 1")[0]]}),
    }
    return {name: build_prompt(window, "Which locker?", **parts) for name, (window, parts) in scenes.items()}
