"""What this machine is."""

import platform
import subprocess
from dataclasses import dataclass
from functools import cache

import psutil

GB = 2**30


@dataclass(frozen=True)
class Machine:
    chip: str
    memory: int  # Bytes.
    apple_silicon: bool


@cache
def this_machine() -> Machine:
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    chip = f"{platform.machine()} CPU"
    if apple:
        chip = subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    return Machine(chip.strip(), psutil.virtual_memory().total, apple)
