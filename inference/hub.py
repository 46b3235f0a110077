"""From a model's name to a local folder."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from ..kernel import PagefaultError
from ..kernel.files import read_json
from .hardware import GB

# What is read beside the weights. A repository may also hold its training logs, which mirrors leave out.
_SMALL_FILES = re.compile(
    r".*(config|token|vocab|merges|template|index).*\.(json|jinja|txt)|.+\.(model|tiktoken)"
)
_SPARE_DISK = GB  # For examples and checkpoints.
_CAUSES = {
    GatedRepoError: "accept its terms on Hugging Face, and run `hf auth login`.",
    RepositoryNotFoundError: "Hugging Face has no public model of that name.",
    HFValidationError: "a name on Hugging Face looks like owner/model.",
}


def model_folder(name: str, *, weights: bool = True) -> Path:
    """A local folder as it is, or a Hugging Face model from the cache, downloaded on first use."""
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise PagefaultError(f"{folder} is not a model: it has no config.json.")
        return folder
    with _explained(name):
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent, weights):
            return Path(cached).parent
        return _download(name, weights)


def _is_whole(folder: Path, weights: bool) -> bool:
    needed = {"tokenizer.json", "tokenizer_config.json"}
    index = folder / "model.safetensors.index.json"
    if weights and not (folder / "model.safetensors").exists():
        needed |= set(read_json(index)["weight_map"].values()) if index.exists() else {index.name}
    return all((folder / file).exists() for file in needed)


def download_size(name: str) -> int:
    """The bytes of weights that `model_folder` has yet to fetch."""
    if Path(name).expanduser().is_dir() or _is_whole(model_folder(name, weights=False), weights=True):
        return 0
    with _explained(name):
        files = (hf_hub_download(name, file, dry_run=True) for file in _files(name) if _is_weights(file))
        return sum(file.file_size or 0 for file in files if file.will_download)


def _download(name: str, weights: bool) -> Path:
    """File by file, because some mirrors lack the listing call that a snapshot needs."""
    files = _files(name)
    for file in files:
        if _SMALL_FILES.fullmatch(file):
            hf_hub_download(name, file)
    folder = Path(hf_hub_download(name, "config.json")).parent
    if weights:
        if not (shards := list(filter(_is_weights, files))):
            raise PagefaultError(
                f"Model {name!r} has no weights in safetensors, which is all that MLX reads."
            )
        if (size := download_size(name)) + _SPARE_DISK > (free := shutil.disk_usage(folder).free):
            raise PagefaultError(
                f"Model {name!r} needs {(size + _SPARE_DISK) / GB:.1f} GB of disk, and {free / GB:.1f} GB "
                "is free. Make room, or set HF_HOME to a folder on another disk."
            )
        for file in shards:
            hf_hub_download(name, file)
    return folder


def _files(name: str) -> list[str]:
    return [file.rfilename for file in model_info(name).siblings or [] if "/" not in file.rfilename]


def _is_weights(file: str) -> bool:
    return file.startswith("model") and file.endswith(".safetensors")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except PagefaultError:
        raise
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        known = (plain for kind, plain in _CAUSES.items() if isinstance(error, kind))
        cause = next(known, str(error).strip().partition("\n")[0])
        raise PagefaultError(f"Model {name!r} is not a folder and cannot be downloaded: {cause}") from error
