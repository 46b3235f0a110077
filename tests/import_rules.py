"""Check which source folder imports which, where SQL is, and that a name means one class.

`make lint` runs this.
"""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "kernel": set(),
    "data_prep": {"kernel"},
    "inference": {"kernel"},
    "training": {"kernel", "inference"},
    "evaluation": {"kernel", "data_prep", "inference"},
    "tools": {"kernel"},
    "jobs": {"kernel", "data_prep", "inference", "training", "evaluation", "tools"},
    "runtime": {"kernel", "data_prep", "inference", "tools"},
    "server": {"kernel", "data_prep", "runtime", "jobs"},
    "benchmarks": {
        *("kernel", "data_prep", "inference", "training", "evaluation", "tools"),
        *("jobs", "runtime", "server"),
    },
}
WITHOUT_MLX = {"kernel", "data_prep", "tools"}
_ABOVE_PAGING = {"drivers", "kernel", "loop", "profile", "prompt", "session"}
# Within the kernel: what each part may not import.
KERNEL_BARS = {
    "store": {"paging", *_ABOVE_PAGING},
    "paging": _ABOVE_PAGING,
    "drivers": {"kernel"},
}


def imported_names(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*parent, *module, alias.name] for alias in node.names)


def breaches(root):
    for folder, allowed in MAY_IMPORT.items():
        for path in sorted((root / folder).rglob("*.py")):
            file = path.relative_to(root)
            for top, *rest in imported_names(path.read_text(), ["pagefault", *file.parent.parts]):
                if top == "pagefault" and rest and rest[0] not in {folder, *allowed}:
                    yield f"{file} may not import {rest[0]}"
                barred = KERNEL_BARS.get(file.with_suffix("").parts[1], ()) if folder == "kernel" else ()
                if top == "pagefault" and rest[:1] == ["kernel"] and rest[1:] and rest[1] in barred:
                    yield f"{file} may not import kernel.{rest[1]}"
                if top == "torch" or (top in ("mlx", "mlx_lm") and folder in WITHOUT_MLX):
                    yield f"{file} may not import {top}"


def muddles(root):
    classes = {}
    for path in sorted(path for folder in (*MAY_IMPORT, "cli") for path in (root / folder).rglob("*.py")):
        file, source = path.relative_to(root), path.read_text()
        for name in re.findall(r"^class (\w+)", source, re.MULTILINE):
            if (first := classes.setdefault(name, file)) != file:
                yield f"{file} and {first} both have a class {name}"
        # Benchmarks hold the store against bare SQLite.
        if not str(file).startswith(("kernel/store/", "benchmarks/")) and re.search(r"\bSELECT ", source):
            yield f"{file} has SQL, which belongs in kernel/store"


if __name__ == "__main__":
    sys.exit("\n".join([*breaches(ROOT), *muddles(ROOT)]) or None)
