"""Which adapters are shipped or were trained here, and which one chat uses."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..kernel import PagefaultError
from ..kernel.files import home, read_json, write_json
from ..kernel.validation import validate
from .adapters import Manifest, is_finished, load_tensors, read_manifest, weights_file
from .hardware import this_machine
from .loading import canonical_name

SHIPPED = Path(__file__).resolve().parents[1] / "adapters"
_MOST_REFUSED = 0.5
_UNCALIBRATED = "it is not calibrated"


@dataclass
class Registry:
    default: str | None = None
    verdicts: dict[str, str] = field(default_factory=dict)  # By folder: why it did or did not take over.


def read_registry() -> Registry:
    path = home() / "adapters.json"
    return validate(Registry, read_json(path), path) if path.exists() else Registry()


def shipped_adapters() -> list[Path]:
    return [folder for folder in sorted(SHIPPED.glob("reference*")) if is_finished(folder)]


def find_adapter(name: str | Path) -> Path:
    """A folder, or the name of a shipped adapter."""
    folder = Path(name).expanduser()
    named = (each for each in shipped_adapters() if str(name) in (each.name, f"adapters/{each.name}"))
    return folder if folder.exists() else next(named, folder)


def default_adapter() -> Path | None:
    folder = read_registry().default
    if folder and not is_finished(Path(folder)):
        raise PagefaultError(f"The default adapter {folder} is gone. Pick one with `pagefault adapters use`.")
    return present_default()


def pick_adapter(adapter: str | None, model: str | None) -> Path | None:
    """The one asked for, or else the default, unless that belongs to another model than `model`."""
    if adapter:
        return None if adapter.lower() == "none" else find_adapter(adapter)
    folder = default_adapter()
    return None if folder and model and read_manifest(folder).base_model != canonical_name(model) else folder


def use(folder: Path) -> None:
    load_tensors(weights_file(folder))  # An export has a manifest too, but not these.
    _record(folder, "picked by you", as_default=True)


def offer(folder: Path, *, experiment: bool = False) -> str:
    """Make a finished adapter the default, unless the present one may be better. Say why.

    An experiment, which nothing has scored yet, fills an empty place and displaces no other.
    """
    default, new = present_default(), read_manifest(folder)
    current = read_manifest(default) if default and default != folder.resolve() else None
    reason = _why_not(new, current) or (_UNCALIBRATED if current and experiment else None)
    if reason and default != folder.resolve():
        _record(folder, verdict := f"not the default: {reason}", as_default=False)
        return verdict
    why = (_scores(new, current) or "it is the last to finish") if current else None
    _record(folder, verdict := f"now the default: {why}" if why else "now the default", as_default=True)
    return verdict


def current_verdicts() -> dict[Path, str]:
    """For each adapter that still exists, how it stands against today's default."""
    default, verdicts = present_default(), dict.fromkeys(shipped_adapters(), "shipped with pagefault")
    for name, recorded in read_registry().verdicts.items():
        if (folder := Path(name)) == default:
            verdicts[folder] = recorded
        elif is_finished(folder) and folder not in verdicts:
            own, current = read_manifest(folder), read_manifest(default) if default else None
            reason = _why_not(own, current) or (current and _scores(own, current))
            other = "another has taken over" if default else "the default is gone"
            verdicts[folder] = f"not the default: {reason or (other if own.validation else _UNCALIBRATED)}"
    return verdicts


def present_default() -> Path | None:
    """The user's, or else the shipped one for this machine. A Mac's untuned model beats the small one."""
    shipped = SHIPPED / ("reference-3b" if this_machine().apple_silicon else "reference")
    folders = (Path(folder) for folder in (read_registry().default, shipped) if folder)
    return next(filter(is_finished, folders), None)


def _why_not(new: Manifest, current: Manifest | None) -> str | None:
    own = new.validation
    if not new.teaches_faults:
        return "it was not trained to use memories"
    if current and current.saw_real_data and not new.saw_real_data:
        return "it saw only generated data"
    if own.get("wrongly_refused", 0) > _MOST_REFUSED:
        return f"it refuses {own['wrongly_refused']:.0%} of the questions that have an answer"
    if own.get("answerable_right", 0) + _error(new) < own.get("base_answerable_right", 0):
        return "it answers fewer questions than the untuned model"
    if not current or not (scores := _scores(new, current)):
        return None
    # On other questions than the default's, a lead within the error of so few may be luck.
    margin = 0 if own.get("questions") == current.validation.get("questions") else _error(new)
    if own["score"] <= current.validation["score"]:
        return scores
    return f"{scores}, which may be chance" if own["score"] - margin <= current.validation["score"] else None


def _error(manifest: Manifest) -> float:
    """The most that the standard error of a share of its validation questions can be."""
    return 0.5 / math.sqrt(manifest.validation.get("count", math.inf))


def _scores(new: Manifest, current: Manifest) -> str | None:
    if "score" not in new.validation or "score" not in current.validation:
        return None
    return f"{new.validation['score']:.1%} against {current.validation['score']:.1%} on validation"


def _record(folder: Path, verdict: str, as_default: bool) -> None:
    registry, name = read_registry(), str(folder.resolve())
    registry.verdicts[name] = verdict
    if as_default:
        registry.default = name
    write_json(home() / "adapters.json", asdict(registry))
