"""Which adapters this user has trained, and which one chat uses."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..kernel import PagefaultError
from ..kernel.files import home, read_json, write_json
from ..kernel.validation import validate
from .adapters import Manifest, is_finished, load_tensors, read_manifest, weights_file
from .loading import canonical_name

_UNCALIBRATED = "it is not calibrated"


@dataclass
class Registry:
    default: str | None = None
    verdicts: dict[str, str] = field(default_factory=dict)  # By folder: why it did or did not take over.


def read_registry() -> Registry:
    path = home() / "adapters.json"
    return validate(Registry, read_json(path), path) if path.exists() else Registry()


def default_adapter() -> Path | None:
    folder = read_registry().default
    if folder and not is_finished(Path(folder)):
        raise PagefaultError(f"The default adapter {folder} is gone. Pick one with `pagefault adapters use`.")
    return Path(folder) if folder else None


def pick_adapter(adapter: str | None, model: str | None) -> Path | None:
    """The one asked for, or else the default, unless that belongs to another model than `model`."""
    if adapter:
        return None if adapter.lower() == "none" else Path(adapter).expanduser()
    folder = default_adapter()
    return None if folder and model and read_manifest(folder).base_model != canonical_name(model) else folder


def use(folder: Path) -> None:
    load_tensors(weights_file(folder))  # An export has a manifest too, but not these.
    _record(folder, "picked by you", as_default=True)


def offer(folder: Path, *, experiment: bool = False) -> str:
    """Make a finished adapter the default, unless the present one is known to be better. Say why.

    An experiment, which nothing has scored yet, fills an empty place and displaces no other.
    """
    default, new = _present_default(), read_manifest(folder)
    if default == folder.resolve():
        wins, verdict = True, "now the default"
    elif reason := _why_not(new, read_manifest(default) if default else None):
        wins, verdict = False, f"not the default: {reason}"
    elif default and experiment:
        wins, verdict = False, f"not the default: {_UNCALIBRATED}"
    elif default:
        scores = _scores(new, read_manifest(default))
        wins, verdict = (
            True,
            f"now the default: {scores}" if scores else "now the default, as the last one finished",
        )
    else:
        wins, verdict = True, "now the default"
    _record(folder, verdict, as_default=wins)
    return verdict


def current_verdicts() -> dict[Path, str]:
    """For each adapter that still exists, how it stands against today's default."""
    default, verdicts = _present_default(), {}
    for name, recorded in read_registry().verdicts.items():
        if (folder := Path(name)) == default:
            verdicts[folder] = recorded
        elif is_finished(folder):
            own, current = read_manifest(folder), read_manifest(default) if default else None
            reason = _why_not(own, current) or (current and _scores(own, current))
            other = "another has taken over" if default else "the default is gone"
            verdicts[folder] = f"not the default: {reason or (other if own.validation else _UNCALIBRATED)}"
    return verdicts


def _present_default() -> Path | None:
    folder = read_registry().default
    return Path(folder) if folder and is_finished(Path(folder)) else None


def _why_not(new: Manifest, current: Manifest | None) -> str | None:
    if not new.teaches_faults:
        return "it was not trained to use memories"
    if current and current.saw_real_data and not new.saw_real_data:
        return "it saw only generated data"
    if (
        current
        and (scores := _scores(new, current))
        and new.validation["score"] <= current.validation["score"]
    ):
        return scores
    return None


def _scores(new: Manifest, current: Manifest) -> str | None:
    """None unless both were calibrated on the same questions."""
    questions = new.validation.get("questions")
    if not questions or questions != current.validation.get("questions"):
        return None
    return f"{new.validation['score']:.1%} against {current.validation['score']:.1%} on validation"


def _record(folder: Path, verdict: str, as_default: bool) -> None:
    registry, name = read_registry(), str(folder.resolve())
    registry.verdicts[name] = verdict
    if as_default:
        registry.default = name
    write_json(home() / "adapters.json", asdict(registry))
