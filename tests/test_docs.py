"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from support import require_mpi, run_python

import lqcd

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def script_of(page):
    """The page's Python blocks, each on the lines that it has there."""
    pieces = re.split(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), flags=re.S | re.M)
    return "".join(piece if i % 2 else "\n" * (piece.count("\n") + 1) for i, piece in enumerate(pieces))


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page).strip()], ids=lambda p: p.name)
def test_the_code_of_a_page_runs_in_an_empty_folder(page, tmp_path, monkeypatch):
    script = script_of(page)
    if "mpi4py" in script:
        require_mpi()
    monkeypatch.chdir(tmp_path)
    run_python("-c", script, MPLBACKEND="agg")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_citation_names_this_version():
    assert f"version: {lqcd.__version__}" in (ROOT / "CITATION.cff").read_text(encoding="utf-8").splitlines()


def test_the_kernel_that_the_manual_shows_is_a_real_one():
    (shown,) = re.findall(
        r"^```c\n(.*?)^```$", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), flags=re.S | re.M
    )
    assert shown in (ROOT / "csrc/site/kernels/gauge/matrices.h").read_text(encoding="utf-8")
