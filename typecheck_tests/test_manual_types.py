"""The manual's code has the types that it asserts, and its mistakes get the errors it quotes."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = ["tour", "types", "dimensions", "scipy", "extending"]


def code_of(page, language="python"):
    text = (ROOT / page).read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_pages_pass_in_strict_mode(mypy):
    assert mypy.check({f"page_{page}.py": code_of(f"docs/{page}.md") for page in PAGES}) == []


def test_the_readme_passes_but_for_the_mistakes_that_it_shows(mypy):
    mistakes = re.findall(r"^(\S.*?) +# error: (.*)$", code_of("README.md", "py"), re.MULTILINE)
    mypy.write({"page_readme.py": "\n".join([code_of("README.md"), *dict(mistakes)])})
    report = mypy.command("page_readme.py").stdout
    errors = re.findall(r"error: (.*)", report)
    assert len(errors) == len(mistakes) > 0, report
    for error, (_, quoted) in zip(errors, mistakes):
        assert error.startswith(quoted)
