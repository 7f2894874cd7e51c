"""The manual stays short, its links lead somewhere, and its tables are those of the files of results."""

import re
import runpy

import pytest
from support.doc_pages import PAGES
from support.running import ROOT

RENDER = runpy.run_path(ROOT / "docs/results/render.py")
ALL_PATHS = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manual_is_short():
    assert len(PAGES) <= 12
    assert sum(len(text.split()) for text in PAGES.values()) <= 18_000


@pytest.mark.parametrize("path", ALL_PATHS, ids=lambda path: path.name)
def test_every_link_leads_to_a_file_and_a_heading(path):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", path.read_text()):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_code_names_only_pages_that_exist():
    sources = [*ROOT.glob("wicexp/**/*.py"), *ROOT.glob("conf/**/*.yaml"), *ROOT.glob("examples/**/*.py")]
    named = {name for path in sources for name in re.findall(r"docs/([\w-]+\.md)", path.read_text())}
    assert named
    assert named <= PAGES.keys()


@pytest.mark.parametrize("page", PAGES)
def test_the_tables_of_results_are_current(page):
    assert RENDER["with_current_tables"](PAGES[page]) == PAGES[page], "Run docs/results/render.py."


def test_each_file_of_results_is_shown_once():
    shown = re.findall(r"<!-- results: (\S+) -->", "".join(PAGES.values()))
    assert sorted(shown) == sorted(path.stem for path in ROOT.glob("docs/results/*.yaml"))
