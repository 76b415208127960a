"""The manual's C++ compiles, its excerpts are true, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.runtime.building import ROOT, compiler_errors

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- from: (.*?) -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def test_every_cpp_snippet_compiles():
    """As one file, with a namespace for each, since the headers take most of the time."""
    includes, bodies = ["#include <triton_pipeline/runner.h>\n"], []
    for page in PAGES:
        for source, language, code in blocks(page):
            if language == "cpp" and not source:
                includes += INCLUDE.findall(code)
                where = f'#line 1 "a snippet in {page.name}"'
                bodies.append(f"namespace s{len(bodies)} {{\n{where}\n{INCLUDE.sub('', code)}}}\n")
    assert len(bodies) > 5
    assert compiler_errors("".join(includes + bodies)) == ""


def test_every_excerpt_is_in_its_file():
    def lines(text):
        return "\n".join(line.strip() for line in text.strip().splitlines())

    excerpts = [(source, code) for page in PAGES for source, _, code in blocks(page) if source]
    assert excerpts
    for source, code in excerpts:
        assert lines(code) in lines((ROOT / source).read_text(encoding="utf-8")), source


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if str(Path("docs", page.name)) not in readme] == []
