import shutil
import subprocess
import sys
import zipfile

from import_rules import MAY_IMPORT, ROOT, breaches, muddles

from pagefault.inference.registry import shipped_adapters


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    source, folders = (
        tmp_path / "source",
        [*MAY_IMPORT, "cli", *(each.relative_to(ROOT) for each in shipped_adapters())],
    )
    for folder in folders:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("__init__.py", "__main__.py", "py.typed"):
        shutil.copy(ROOT / name, source)
    wanted = {f"pagefault/{file.relative_to(source)}" for file in source.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted


def test_the_lock_holds_no_addresses():
    assert "://" not in (ROOT / "requirements.lock").read_text()


def test_the_command_starts_without_heavy_imports():
    heavy = {"mlx", "transformers", "datasets", "fastapi"}
    code = f"import sys, pagefault.cli.app; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_the_import_rules_catch_breaches(tmp_path):
    (tmp_path / "kernel/store").mkdir(parents=True)
    source = "from ... import cli\nfrom ..words import x\nfrom ..paging import y\nimport mlx.core"
    (tmp_path / "kernel/store/a.py").write_text(source)
    (tmp_path / "kernel/drivers.py").write_text("if TYPE_CHECKING:\n    from .kernel import Kernel")
    assert list(breaches(tmp_path)) == [
        "kernel/drivers.py may not import kernel.kernel",
        *(f"kernel/store/a.py may not import {name}" for name in ("cli", "kernel.paging", "mlx")),
    ]


def test_a_doubled_class_name_and_stray_sql_are_caught(tmp_path):
    (tmp_path / "kernel/store").mkdir(parents=True)
    for name in ("kernel/a.py", "kernel/store/b.py"):
        (tmp_path / name).write_text('class Job:\n    sql = "SELECT 1"')
    assert list(muddles(tmp_path)) == [
        "kernel/a.py has SQL, which belongs in kernel/store",
        "kernel/store/b.py and kernel/a.py both have a class Job",
    ]


def test_no_folder_imports_what_it_may_not():
    assert list(breaches(ROOT)) == []
