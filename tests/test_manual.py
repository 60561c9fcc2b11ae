"""The commands, the Python and the links that the README and the manual show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fadebed
from harness import ROOT, Folder

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def test_the_readmes_commands(tmp_path):
    """tests/deploy runs the first, and the last is running now."""
    compose, local, tests = (line.split("#")[0].strip() for line in blocks("README.md", "sh")[0].splitlines())
    assert (compose, tests) == ("docker compose up --scale client=20", "scripts/test")
    shell(f"{ROOT}/{local}", tmp_path)
    (summary,) = (Folder(path).summary for path in tmp_path.glob("runs/*"))
    assert (summary["rounds"], summary["clients"]) == (30, 20) and summary["metrics"]["accuracy"] >= 0.81


@pytest.mark.timeout(600)
def test_the_tutorial(tmp_path):
    shell("".join(blocks("docs/tutorial.md", "sh")), tmp_path)
    assert len(Folder(tmp_path / "runs/choice").table("configurations")) == 4
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 3


def test_the_extending_page(tmp_path):
    rule, notebook = blocks("docs/extending.md", "python")
    (tmp_path / "rule.py").write_text(rule)
    given = {"aggregation": tmp_path / "rule.py", "clients": 2, "rounds": 2, "task.samples": 100}
    summary = fadebed.simulate(None, given, out=tmp_path / "run").summary
    assert summary["metrics"] != summary["initial_metrics"]
    subprocess.run([sys.executable, "-c", notebook], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
