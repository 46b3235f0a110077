"""What each format's folder holds, and how to run it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ...inference.adapters import MANIFEST
from ...kernel import PagefaultError
from ...kernel.files import read_text, write_text
from ..card import write_card
from .draft import new_folder
from .llama_cpp import Progress, write_lora, write_model
from .ollama import context_size, modelfile
from .peft import torch_base, write_peft
from .source import TunedModel, base_weights, merged_weights, open_source
from .template import JINJA_FILE

FORMATS = ("peft", "gguf", "ollama")
_CARD = "README.md"


@dataclass(frozen=True)
class Export:
    format: str
    out: Path
    base_model: str
    fault_threshold: float
    files: dict[str, int]  # Sizes in bytes, by name.
    usage: str  # What to run in `out`.


def export_adapter(
    adapter: Path,
    format: str,
    out: Path,
    *,
    with_base: bool = False,
    on_progress: Progress = lambda fraction, name: None,
) -> Export:
    if format not in FORMATS:
        raise PagefaultError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if with_base and format != "gguf":
        raise PagefaultError("--with-base goes only with --format gguf.")
    out = out.expanduser().resolve()
    with new_folder(out) as draft:
        source = open_source(adapter.expanduser())
        card = _carry_card(draft, source)
        if format == "peft":
            usage = _peft(draft, source)
        elif format == "gguf":
            usage = _gguf(draft, source, card, with_base, on_progress)
        else:
            usage = _ollama(draft, source, card, on_progress)
        write_text(draft / _CARD, f"{card}\n## Running it\n\nIn this folder:\n\n```\n{usage}\n```\n")
    files = {file.name: file.stat().st_size for file in sorted(out.iterdir())}
    return Export(format, out, source.manifest.base_model, source.manifest.fault_threshold, files, usage)


def _carry_card(draft: Path, source: TunedModel) -> str:
    """Copy the card, with any edits, and the files that it names. Return its text."""
    write_card(draft, source.manifest)  # For an adapter that has lost its own.
    for name in (_CARD, MANIFEST, "metrics.svg"):
        if (source.folder / name).is_file():
            shutil.copyfile(source.folder / name, draft / name)
    return f"{read_text(draft / _CARD).rstrip()}\n\nThe base model's own licence applies too.\n"


def _peft(draft: Path, source: TunedModel) -> str:
    write_peft(draft, source)
    write_text(draft / JINJA_FILE, source.layout.jinja)
    base = torch_base(source) or f"<the unquantized original of {source.manifest.base_model}>"
    return (
        "from peft import PeftModel\n"
        "from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig\n"
        f'model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("{base}"), ".")\n'
        'model.generation_config = GenerationConfig.from_pretrained(".")\n'
        'tokenizer = AutoTokenizer.from_pretrained(".")'
    )


def _gguf(draft: Path, source: TunedModel, card: str, with_base: bool, on_progress: Progress) -> str:
    write_lora(draft / "adapter.gguf", source, card)
    write_text(draft / JINJA_FILE, source.layout.jinja)
    if with_base:
        write_model(draft / "base.gguf", source, base_weights(source), "", on_progress)
    base = "base.gguf" if with_base else f"<a GGUF of {source.manifest.base_model}>"
    flags = f"--jinja --chat-template-file {JINJA_FILE} -c {context_size(source)}"
    if not with_base and (end := source.chat.end_of_turn) != source.chat.tokenizer.eos_token_id:
        flags += f" --override-kv tokenizer.ggml.eos_token_id=int:{end}"
    return f"llama-server -m {base} --lora adapter.gguf {flags}\npagefault chat --model http://127.0.0.1:8080"


def _ollama(draft: Path, source: TunedModel, card: str, on_progress: Progress) -> str:
    # Merged at 16 bits: rounding to 4 can erase the tune, and recent Ollama takes no ADAPTER line.
    write_model(draft / "model.gguf", source, merged_weights(source), card, on_progress)
    write_text(draft / "Modelfile", modelfile(source, "model.gguf", card))
    return "ollama create pagefault -f Modelfile\npagefault chat --model ollama:pagefault"
