"""Each page's examples run as they stand, in an empty folder: its Python, then its shell blocks.

A Python block that starts with a comment such as `# job.py` is also saved under that name. In a
shell block, the lines that start with `# ` are what it prints. A block is left out only if it is
a `py` fragment, or if NEEDS_MORE finds in it a build, an install, the benchmarks' peers or a
cluster.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import environment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = re.compile(r"^(make|pip|ray) |python -m benchmarks|--cluster", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def shell_blocks(page):
    return [block for block in blocks(page, "sh") if not NEEDS_MORE.search(block)]


def output_of(command, folder):
    ran = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or shell_blocks(p)], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    for block in blocks(page, "python"):
        if name := re.match(r"# (\w+\.py)\n", block):
            (tmp_path / name[1]).write_text(block)
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    output_of([sys.executable, "example.py"], tmp_path)

    define = f'python() {{ "{sys.executable}" "$@"; }}; mrfast() {{ python -m mrfast "$@"; }}'
    for block in shell_blocks(page):
        printed = output_of(["sh", "-ec", f"{define}\n{block}"], tmp_path)
        if shown := re.findall(r"^# (.*)", block, re.MULTILINE):
            assert printed.splitlines() == shown


def test_no_example_escapes_under_another_language():
    fences = {fence for page in PAGES for fence in re.findall(r"```(\w+)", page.read_text())}
    assert "sh" in fences
    assert not fences & {"bash", "shell", "console", "python3", "pycon"}


def test_links_lead_somewhere():
    links = re.compile(r"\]\((?!https?:)([^)#]+)[^)]*\)")
    targets = [page.parent / link for page in PAGES for link in links.findall(page.read_text())]
    assert targets and not [target for target in targets if not target.exists()]
