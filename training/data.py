"""A run's data: its examples to train and to validate on, and what is known of where they came from."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..inference.chat_format import ChatFormat
from ..kernel import PagefaultError
from ..kernel.prompt import DEFAULT_VERSION
from .examples import OPEN, Examples, Provenance, read_provenance
from .settings import Hyperparameters
from .start import read_start


@dataclass(frozen=True)
class Data:
    train: Examples
    valid: Examples  # It may be empty.
    provenance: Provenance
    has_faults: bool  # Whether these examples teach the fault protocol. If not, the loss is plain.

    @property
    def hash(self) -> str:
        return f"{self.train.hash}-{self.valid.hash}"


def open_data(path: Path, chat: ChatFormat, settings: Hyperparameters) -> Data:
    """`path` is one file, or a folder with train.jsonl. Without a valid.jsonl, some rows are held out."""

    provenance = read_provenance(path)
    cache = path / "tokens" if provenance.scope else None

    def read(file: Path, unanswered: Path | None = None) -> Examples:
        join = settings.method != "alora"  # That one acts from another place for each turn.
        return Examples(
            file,
            chat,
            settings.max_tokens,
            skip_long=settings.skip_long,
            join=join,
            cache=cache,
            unanswered=unanswered,
        )

    train = (
        read(path)
        if path.is_file()
        else read(path / "train.jsonl", path / OPEN if provenance.prepared else None)
    )
    if (path / "valid.jsonl").exists():
        valid = read(path / "valid.jsonl")
    else:
        train, valid = train.split(settings.valid_windows, settings.seed)
    if has_faults := provenance.prepared or train.has_faults:
        provenance = replace(provenance, teaches_faults=True)
    else:
        provenance = replace(provenance, prompt_version=DEFAULT_VERSION)
    if settings.start_from:
        provenance = _inherit(provenance, Path(settings.start_from), path)
    return Data(train, valid, provenance, has_faults)


def _inherit(own: Provenance, adapter: Path, data: Path) -> Provenance:
    """An adapter that is trained further keeps its prompt version, and all that it has seen."""
    if (earlier := read_start(adapter).manifest) is None:
        return own
    if earlier.teaches_faults and not own.prepared:
        own = replace(own, prompt_version=earlier.prompt_version, limits=earlier.limits, teaches_faults=True)
    if earlier.teaches_faults and own.prompt_version != earlier.prompt_version:
        raise PagefaultError(
            f"{adapter} has prompt version {earlier.prompt_version}, and {data} has {own.prompt_version}. "
            f"Prepare it again, with a --preset file that says `prompt_version = {earlier.prompt_version}`."
        )
    trained = list(dict.fromkeys(earlier.train_conversations + own.train_conversations))
    validated = dict.fromkeys(earlier.valid_conversations + own.valid_conversations)
    unseen = [name for name in validated if name not in trained]
    sources, scope = list(dict.fromkeys(earlier.sources + own.sources)), earlier.scope or own.scope
    return replace(own, train_conversations=trained, valid_conversations=unseen, sources=sources, scope=scope)
