"""An adapter's model card."""

from pathlib import Path

from ..inference.adapters import MANIFEST, Manifest
from ..kernel.files import write_text
from ..kernel.protocol import fault_line

_LOCOMO = """
It was trained on LoCoMo (Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, ACL 2024), which is licensed
CC BY-NC 4.0. **Treat this adapter as non-commercial.**
"""


def write_card(folder: Path, manifest: Manifest) -> None:
    locomo = any(name.startswith("conv-") for name in manifest.train_conversations)
    lora = manifest.lora
    write_text(
        folder / "README.md",
        f"""# A pagefault adapter for {manifest.base_model}

This adapter answers from the memories in its context. When they do not hold the answer, it replies
`{fault_line("<topic>")}`. Without pagefault's kernel in front of it, that line reaches the user raw.
{_LOCOMO if locomo else ""}
| | |
|---|---|
| method | {manifest.method} |
| adapted | the top {lora.layers} layers, rank {lora.rank}, scale {lora.scale:g} |
| steps | {manifest.steps} |
| window | {manifest.limits.memories} memories in {manifest.limits.tokens:,} tokens |
| trained on | {", ".join(manifest.train_conversations) or "generated chats only"} |
| validated on | {", ".join(manifest.valid_conversations) or "no named conversation"} |

`{MANIFEST}` holds the fault threshold and the validation figures, and `metrics.svg` plots the run.
""",
    )
