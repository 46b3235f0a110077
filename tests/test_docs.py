"""The examples in the README and the docs run, their commands exist, and their links lead somewhere."""

import ast
import re
import shlex

import pytest
from daemons import running
from import_rules import ROOT
from markdown_it import MarkdownIt
from scripted import Scripted
from standin import StandIn
from typer.main import get_command
from typer.testing import CliRunner

from pagefault.cli.app import app
from pagefault.kernel import Kernel

PAGES = [*ROOT.glob("*.md"), ROOT / "adapters/README.md", *sorted(ROOT.glob("docs/*.md"))]
# An example that names one of these needs hours, a server or a package that we do not install.
CANNOT_RUN = ("Tuning.on_locomo", "ollama:", "from peft", "from agents")
DAEMON = "http://127.0.0.1:4310"


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(*languages):
    found = ((page, token) for page in PAGES for token in tokens(page) if token.type == "fence")
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page, token in found
        if token.info in languages
    ]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "adapters").symlink_to(ROOT / "adapters")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs_and_prints_what_its_comments_show(code, capsys):
    if any(need in code for need in CANNOT_RUN):
        imports = [node for node in ast.parse(code).body if isinstance(node, ast.ImportFrom)]
        code = "\n".join(ast.unparse(node) for node in imports if node.module.startswith("pagefault"))
    if DAEMON in code:
        with StandIn() as api, running(model=api.model) as daemon:
            exec(code.replace(DAEMON, daemon.url), {})
    else:
        with Kernel.open(":memory:", embedder=None) as kernel:  # For an example that goes on from another.
            exec(code, {"kernel": kernel, "model": Scripted("SHOUT_NEEDED: hello", "HELLO")})
    assert "\n".join(re.findall(r"^# (.*)", code, re.MULTILINE)) in capsys.readouterr().out


def commands(script):
    """The arguments of each call of `pagefault`, directly or through a target of the Makefile."""
    targets = dict(
        re.findall(r"^([\w-]+):.*\n\t\$\(BIN\)/pagefault ([^$]*)", (ROOT / "Makefile").read_text(), re.M)
    )
    for line in script.replace("\\\n", "").splitlines():
        match (
            shlex.split(line.removeprefix("$ "), comments=True)
            if re.match(r"(\$ )?(pagefault|make) ", line)
            else []
        ):
            case ["pagefault", *arguments]:
                yield arguments
            case ["make", target, *rest] if target in targets:
                yield shlex.split(" ".join([targets[target], *(each.removeprefix("ARGS=") for each in rest)]))


@pytest.mark.parametrize("script", blocks("sh", "console"))
def test_each_command_and_flag_exists(script):
    for arguments in commands(script):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {each for each in arguments if re.fullmatch(r"--[\w-]+", each)} <= flags


def test_the_stores_transcript_is_what_its_commands_print():
    (script,) = [each.values[0] for each in blocks("console") if each.id.startswith("memory.md")]
    for step in re.split(r"^\$ ", script, flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        printed = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).output
        assert all(part.strip() in printed for part in shown.split("…")), printed


def anchors(page):
    parsed = tokens(page)
    headings = (
        parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"
    )
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    links = [link for child in inline if (link := child.attrs.get("href") or child.attrs.get("src"))]
    broken = []
    for name, _, anchor in (link.partition("#") for link in links if "://" not in link):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []
