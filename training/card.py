"""An adapter's model card."""

from pathlib import Path

from ..inference.adapters import MANIFEST, Manifest
from ..kernel.files import write_text
from ..kernel.protocol import fault_line

_MEMORY = f"""
This adapter answers from the memories in its context. When they do not hold the answer, it replies
`{fault_line("<topic>")}`. Without pagefault's kernel in front of it, that line reaches the user raw.
`{MANIFEST}` holds the fault threshold and the validation figures, and `metrics.svg` plots the run.
"""
_PLAIN = """
It was trained on data that its author supplied, and `metrics.svg` plots the run.
"""
_LOCOMO = """
It was trained on LoCoMo (Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, ACL 2024), which is licensed
CC BY-NC 4.0. **Treat this adapter as non-commercial.**
"""
_SOURCES = {
    "made-up people": """
It was trained on made-up people's chats, which a model wrote and labelled for pagefault (MIT).
""",
    "SQuAD 2.0": """
It was trained on SQuAD 2.0 (Rajpurkar, Jia and Liang, ACL 2018), which is licensed CC BY-SA 4.0.
""",
}


def write_card(folder: Path, manifest: Manifest) -> None:
    lora, limits = manifest.lora, manifest.limits
    facts = {
        "method": manifest.method,
        "adapted": f"the top {lora.layers} layers, rank {lora.rank}, scale {lora.scale:g}",
        "steps": manifest.steps,
    }
    if manifest.teaches_faults:
        title, about = "A pagefault adapter", _MEMORY
        facts |= {
            "window": f"{limits.memories} memories in {limits.tokens:,} tokens",
            "trained on": ", ".join(manifest.train_conversations) or "generated chats only",
            "validated on": ", ".join(manifest.valid_conversations) or "no named conversation",
        }
    else:
        title, about = "A LoRA adapter", _PLAIN
        facts["hash of the data"] = manifest.data_hash
    if any(name.startswith("conv-") for name in manifest.train_conversations):
        about += _LOCOMO
    about += "".join(text for source, text in _SOURCES.items() if source in manifest.sources)
    table = "".join(f"| {name} | {value} |\n" for name, value in facts.items())
    write_text(
        folder / "README.md", f"# {title} for {manifest.base_model}\n{about}\n| | |\n|---|---|\n{table}"
    )
