"""Does an acknowledged write survive? Kill a writer again and again, then let several work at once."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from ..kernel import Memory
from ..kernel.store import Store, erasure
from ..kernel.store.database import files_of
from ..kernel.store.verify import verify

_BATCH = 3


def run(
    kills: int = 200,
    writers: int = 4,
    rounds: int = 200,
    seed: int = 0,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Both trials, on temporary stores. `tick` is called after each kill."""
    with tempfile.TemporaryDirectory() as folder:
        killed = kill_writer(Path(folder) / "killed.db", kills, seed, tick)
        shared = share_store(Path(folder) / "shared.db", writers, rounds)
    return {"ok": not killed["problems"] and not shared["problems"], "killed": killed, "shared": shared}


def kill_writer(
    path: Path, kills: int, seed: int = 0, tick: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """SIGKILL a process at a random moment of its adds, corrections and erasures, and check what is left."""
    chance = random.Random(seed)
    acknowledged: list[str] = []
    problems: list[str] = []
    cut_erasures = 0
    for number in range(kills):
        with _start(path, f"k{number}", rounds=-1) as writer:
            assert writer.stdout
            first = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.15))
            writer.kill()
            lines = [first, *writer.stdout.readlines()]
            if writer.wait() != -9:
                problems.append(f"Writer {number} failed by itself: {lines[-1].strip()}")
                break
        fresh = [line.strip() for line in lines if line.endswith("\n")]
        held = _bytes(path)  # As the kill left them, before any repair.
        with Store(path) as store:
            problems += _broken_promises(store, held, fresh)
            cut_erasures += bool(erasure.unfinished(store))
            erasure.finish(store)
        acknowledged += fresh
        tick()
    counts = {"kills": kills, "erasures_cut_short": cut_erasures}
    return counts | _verdict(path, acknowledged, problems)


def share_store(path: Path, writers: int, rounds: int) -> dict[str, Any]:
    """Processes that create one store together, and write, read and erase in it at once."""
    acknowledged: list[str] = []
    problems: list[str] = []
    logs = [path.with_name(f"writer-{number}.log") for number in range(writers)]
    processes = []
    for number, log in enumerate(logs):
        with log.open("w") as output:  # A full pipe would make them take turns.
            processes.append(_start(path, f"w{number}", rounds, output.fileno()))
    for process, log in zip(processes, logs, strict=True):
        if process.wait():
            problems.append(f"A writer failed: {log.read_text()[-200:].strip()}")
        else:
            acknowledged += log.read_text().splitlines()
    return {"writers": writers} | _verdict(path, acknowledged, problems)


def _start(path: Path, name: str, rounds: int, output: int = subprocess.PIPE) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", __name__, str(path), name, str(rounds)]
    return subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, text=True)


def _verdict(path: Path, acknowledged: list[str], problems: list[str]) -> dict[str, Any]:
    held = _bytes(path)
    with Store(path) as store:
        problems = [*problems, *_broken_promises(store, held, acknowledged)]
    return {"acknowledged": len(acknowledged), "problems": list(dict.fromkeys([*problems, *verify(path)]))}


def _broken_promises(store: Store, held: bytes, acknowledged: list[str]) -> list[str]:
    broken = []
    for line in acknowledged:
        action, key = line.split()
        if action == "added":
            kept = all(store.get(f"{key}.{part}") for part in range(_BATCH))
        elif action == "corrected":
            kept = [each.content for each in store.history(f"{key}.0")] == [f"note {key}.0", f"mended {key}"]
        else:
            kept = not store.holds(key) and _secret(key).encode() not in held
        broken += [] if kept else [f"Lost: {line}"]
    batches = "SELECT session_id FROM memories WHERE session_id NOT NULL AND supersedes IS NULL GROUP BY 1"
    torn = f"{batches} HAVING count(*) != {_BATCH}"
    return broken + [f"Torn: batch {key}" for (key,) in store.execute(torn)]


def _bytes(path: Path) -> bytes:
    return b"".join(file.read_bytes() for file in files_of(path))


def _secret(key: str) -> str:
    return f"secret{key.replace('-', 'x')}end"


def _write(path: str, name: str, rounds: int) -> None:
    """Print each operation only after its call has returned."""
    with Store(path) as store:
        for number in count() if rounds < 0 else range(rounds):
            key = f"{name}-{number}"
            ids = [f"{key}.{part}" for part in range(_BATCH)]
            store.add(Memory(f"note {id}", id=id, session_id=key) for id in ids)
            print("added", key, flush=True)
            if not store.fetch(store.index.search("note", 5)) or len(store.recent(5, key)) != _BATCH:
                raise SystemExit(f"Cannot read back {key}.")
            if number % 3 == 1:
                store.correct(ids[0], f"mended {key}")
                print("corrected", key, flush=True)
            if number % 10 == 5:
                store.add([Memory(_secret(key), id=key)])
                erasure.delete(store, key)
                print("erased", key, flush=True)


if __name__ == "__main__":
    _write(sys.argv[1], sys.argv[2], int(sys.argv[3]))
