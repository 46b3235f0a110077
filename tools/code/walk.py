"""Finding a folder's source files, less what git ignores and what should not be remembered."""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from ...kernel import PagefaultError
from ...kernel.files import read_text

MAX_BYTES = 1_000_000
MAX_FILES = 20_000
_LONGEST_MEAN_LINE = 400  # Characters. Longer lines are minified code or data.
_NEVER = GitIgnoreSpec.from_lines(
    [".*", "__pycache__/", "node_modules/", "*.lock", "*-lock.*", "*.pem", "*.key", "id_rsa*", "id_ed25519*"]
)

Rules = list[tuple[Path, GitIgnoreSpec]]  # Each with the folder that it is relative to, outermost first.


def source_files(folder: Path, skipped: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each file's path within `folder`, and its text. `skipped` counts the others by cause."""
    if not folder.is_dir():
        raise PagefaultError(f"{folder} is not a folder.")
    paths = []
    for path in _walk(folder, _inherited_rules(folder)):
        paths.append(path)
        if len(paths) > MAX_FILES:
            raise PagefaultError(f"{folder} holds more than {MAX_FILES:,} files. Index a part of it.")
    for path in paths:
        if path.stat().st_size > MAX_BYTES:
            skipped["over 1 MB"] += 1
        elif "\0" in (text := _decode(path)):
            skipped["not text"] += 1
        elif len(text) > _LONGEST_MEAN_LINE * (text.count("\n") + 10):
            skipped["minified"] += 1
        else:
            yield path.relative_to(folder).as_posix(), text


def _walk(folder: Path, rules: Rules) -> Iterator[Path]:
    rules = rules + _repository_rules(folder) + _read_rules(folder, ".gitignore")
    for path in sorted(folder.iterdir()):
        # A link could lead out of the folder, or round in a circle.
        if path.is_symlink() or _NEVER.match_file(_spelled(path, folder)) or _is_ignored(path, rules):
            continue
        if path.is_dir():
            yield from _walk(path, rules)
        elif path.is_file():
            yield path


def _inherited_rules(folder: Path) -> Rules:
    """Those of the repository around `folder`. If they ignore the folder itself, it was still asked for."""
    above = [folder, *folder.parents]
    top = next((each for each in above if (each / ".git").exists()), None)
    if top is None:
        return _global_rules(folder)
    rules: Rules = []
    for child in reversed(above[: above.index(top)]):
        rules += _repository_rules(child.parent) + _read_rules(child.parent, ".gitignore")
        if _is_ignored(child, rules):
            return _global_rules(folder)
    return rules


def _repository_rules(folder: Path) -> Rules:
    """What holds from the top of a repository. Git knows where a worktree or a submodule keeps its own."""
    if not (folder / ".git").exists():
        return []
    exclude = _git(folder, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"
    return _global_rules(folder) + _read_rules(folder, exclude)


def _global_rules(folder: Path) -> Rules:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    return _read_rules(folder, _git(folder, "config", "--path", "core.excludesFile") or default)


def _git(folder: Path, *arguments: str) -> str:
    """Nothing if Git is not installed, or has no answer."""
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)
        return os.fsdecode(done.stdout).removesuffix("\n")
    return ""


def _read_rules(folder: Path, name: str | Path) -> Rules:
    if not (path := folder / name).is_file():
        return []
    try:
        return [(folder, GitIgnoreSpec.from_lines(_decode(path).split("\n")))]
    except ValueError as error:
        raise PagefaultError(f"{path} has a pattern that cannot be read: {error}") from error


def _is_ignored(path: Path, rules: Rules) -> bool:
    """The innermost file that has a word on it decides."""
    verdicts = (spec.check_file(_spelled(path, base)).include for base, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _spelled(path: Path, base: Path) -> str:
    return path.relative_to(base).as_posix() + "/" * path.is_dir()


def _decode(path: Path) -> str:
    try:
        text = read_text(path)
    except PagefaultError:  # An older encoding, or no text at all. A file that cannot be opened raises here.
        text = path.read_bytes().decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
