"""The pages of the manual, and the code blocks in them."""

import re

from support.running import ROOT

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def code_blocks(page):
    """Return the language and the text of each block, in the page's order."""
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page], re.S | re.M)
