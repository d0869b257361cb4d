"""What the docs point at exists."""
import re

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINK = re.compile(r"\]\((?!http)([^#)]*)#?([^)]*)\)")


@pytest.mark.parametrize("page", ["conformance.md", "failure-cases.md"])
def test_the_tests_that_are_cited_exist(page):
    rows = [line.split("|")[-2] for line in (ROOT / "docs" / page).read_text().splitlines()
            if line.startswith("|")]
    sources = "".join(path.read_text() for path in (ROOT / "tests").glob("**/*test*.*p*")
                      if path.suffix in (".cpp", ".py"))
    cited = [f'"{name}' for row in rows for name in re.findall('"(.*?)"', row)]
    cited += [f"def test_{name}(" for row in rows for name in re.findall(r"`(\w+_\w+)`", row)
              if name != "sacks_without_mpr"]
    assert len(cited) > 50 and [name for name in cited if name not in sources] == []


@pytest.mark.parametrize("page", [page for page in PAGES if LINK.search(page.read_text())],
                         ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
                                        for heading in headings]
