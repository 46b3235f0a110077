"""Check which source folder imports which. `make lint` runs this."""

import ast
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
    "server": {"kernel", "data_prep", "inference", "tools"},
    "benchmarks": {"kernel", "data_prep", "inference", "training", "evaluation", "tools", "server"},
}
WITHOUT_MLX = {"kernel", "data_prep", "tools"}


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
                if top == "torch" or (top in ("mlx", "mlx_lm") and folder in WITHOUT_MLX):
                    yield f"{file} may not import {top}"


if __name__ == "__main__":
    sys.exit("\n".join(breaches(ROOT)) or None)
