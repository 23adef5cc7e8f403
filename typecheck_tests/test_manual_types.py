"""The types that the manual's code asserts are those that mypy infers."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ["types", "dimensions", "scipy", "extending"]


def code_of(page):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_pages_pass_in_strict_mode(mypy):
    assert mypy.check({f"page_{page}.py": code_of(page) for page in PAGES}) == []
