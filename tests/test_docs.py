"""Each page's Python examples run as they stand, top to bottom, in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")))
    ran = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_links_lead_somewhere():
    links = re.compile(r"\]\((?!https?:)([^)#]+)[^)]*\)")
    targets = [page.parent / link for page in PAGES for link in links.findall(page.read_text())]
    assert targets and not [target for target in targets if not target.exists()]


def test_the_command_line_examples_run(tmp_path):
    define = f'mrfast() {{ "{sys.executable}" -m mrfast "$@" --workers 0; }}'
    script = "\n".join([define, *blocks(ROOT / "docs/cli.md", "sh")])
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)
    assert printed == "be\t2\nto\t2\nnot to be\n"
