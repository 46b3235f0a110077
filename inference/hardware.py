"""What this machine is, and the base model that suits it."""

import platform
import subprocess
from dataclasses import dataclass

import psutil

from ..kernel import Limits

GB = 2**30


@dataclass(frozen=True)
class Machine:
    chip: str
    memory: int  # Bytes.
    apple_silicon: bool


@dataclass(frozen=True)
class Choice:
    name: str
    preset: str
    reason: str
    limits: Limits


def this_machine() -> Machine:
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    chip = f"{platform.machine()} CPU"
    if apple:
        chip = subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    return Machine(chip.strip(), psutil.virtual_memory().total, apple)


def default_model(machine: Machine | None = None) -> Choice:
    machine = machine or this_machine()
    has = f"this {machine.chip} has {machine.memory / GB:.0f} GB"
    if not machine.apple_silicon:
        small = Limits(memories=12, tokens=700, reloads=1, reload_memories=4, reload_tokens=250)
        return Choice("HuggingFaceTB/SmolLM2-135M-Instruct", "small", "this is not Apple Silicon", small)
    if machine.memory >= 16 * GB:
        return Choice("mlx-community/Meta-Llama-3.1-8B-Instruct-4bit", "8b", has, Limits())
    reason = f"{has}, and the 8B model needs 16"
    return Choice("mlx-community/Llama-3.2-3B-Instruct-4bit", "3b", reason, Limits(memories=20, tokens=1500))
