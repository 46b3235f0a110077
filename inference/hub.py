"""From a model's name to a local folder."""

from pathlib import Path

from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache

from ..kernel import PagefaultError
from ..kernel.files import read_json

_SMALL_FILES = (".json", ".jinja", ".model", ".tiktoken", ".txt")


def model_folder(name: str, *, weights: bool = True) -> Path:
    """A local folder as it is, or a Hugging Face model from the cache, downloaded on first use."""
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise PagefaultError(f"{folder} is not a model: it has no config.json.")
        return folder
    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent, weights):
            return Path(cached).parent
        return _download(name, weights)
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        cause = str(error).strip().partition("\n")[0]
        raise PagefaultError(f"Model {name!r} is not a folder and cannot be downloaded: {cause}") from error


def _is_whole(folder: Path, weights: bool) -> bool:
    needed = {"tokenizer.json", "tokenizer_config.json"}
    index = folder / "model.safetensors.index.json"
    if weights and not (folder / "model.safetensors").exists():
        needed |= set(read_json(index)["weight_map"].values()) if index.exists() else {index.name}
    return all((folder / file).exists() for file in needed)


def _download(name: str, weights: bool) -> Path:
    """File by file, because some mirrors lack the listing call that a snapshot needs."""
    files = [file.rfilename for file in model_info(name).siblings or [] if "/" not in file.rfilename]
    for file in files:
        is_weights = file.startswith("model") and file.endswith(".safetensors")
        if file.endswith(_SMALL_FILES) or (weights and is_weights):
            hf_hub_download(name, file)
    return Path(hf_hub_download(name, "config.json")).parent
