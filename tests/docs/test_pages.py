"""What the manual names in its running text exists."""

import re

import pytest

from tests.docs.commands import assert_real
from tests.docs.manual import PAGES, ROOT, tokens


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for token in tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and not link.startswith("http"):
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_their_options_are_real(page):
    for token in tokens(page):
        if token.type == "code_inline" and token.content.startswith(("headrace ", "make ")):
            assert_real(token.content)


def test_the_readme_leads_to_every_page():
    links = {token.attrs.get("href", "").partition("#")[0] for token in tokens("README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} <= links
