"""Running every check, whatever becomes of the others, and saying on what."""

import os
import platform
import tempfile
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import mlx.core as mx

from ...inference import linux
from ...inference.hardware import GB, this_machine
from .checks import Gap, all_checks


@dataclass(frozen=True)
class Result:
    name: str
    passed: bool
    details: str


def describe_machine() -> dict[str, str]:
    """Nothing in it names the user."""
    machine, macos = this_machine(), platform.mac_ver()[0]
    facts = {
        "machine": f"{machine.chip}, {machine.memory / GB:.0f} GB",
        "system": f"macOS {macos}" if macos else f"{platform.system()} {platform.release()}",
        "python": f"{platform.python_version()} {platform.machine()}",
        "device": str(mx.device_info()["architecture"]) if mx.metal.is_available() else "CPU, with no Metal",
    }
    facts |= {package: version(package) for package in ("pagefault", "mlx", "mlx-lm")}
    return facts | {name: value for name, value in os.environ.items() if name.startswith("MLX_")}


def run_checks() -> Iterator[Result]:
    for name, check in all_checks().items():
        try:
            with tempfile.TemporaryDirectory() as scratch, linux.switched_off():
                gap: Gap = check(Path(scratch))
            result = Result(name, gap.found <= gap.limit, f"{gap.found:.2g}, at most {gap.limit:g}")
        except Exception as error:  # What broke is the report.
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = " ".join(str(error).replace(str(Path.home()), "~").split())[:300]
            where = f"{Path(place.filename).name}:{place.lineno}"
            result = Result(name, False, f"{type(error).__name__} at {where}: {cause}")
        yield result
