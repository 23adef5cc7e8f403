"""The manual's code runs, and the manual and the docstrings cover every public name."""

import builtins
import inspect
import re
from pathlib import Path

import pytest

import typegrad as tg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def saved_code(page, folder):
    path = folder / f"{page.stem.replace('-', '_').lower()}_page.py"
    path.write_text("\n\n".join(blocks(page, "python")), "utf-8")
    return path


def executed(path):
    namespace = {"__name__": "__main__"}
    exec(compile(path.read_text("utf-8"), path, "exec"), namespace)
    return namespace


@pytest.mark.filterwarnings("error::typegrad.CompileWarning")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    assert executed(saved_code(page, tmp_path))["tg"] is tg


def test_the_printed_derivative_is_what_source_gives(tmp_path):
    page = ROOT / "docs" / "source.md"
    assert [executed(saved_code(page, tmp_path))["text"]] == blocks(page, "text")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public(module):
    names = (name for name in vars(module) if not name.startswith("_"))
    found = {name: getattr(module, name) for name in getattr(module, "__all__", names)}
    return {name: x for name, x in found.items() if callable(x)}


def test_every_public_name_is_exported_documented_and_listed():
    manual = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("reference.md", "errors.md")
    )
    assert public(tg._functions).keys() - public(tg).keys() <= vars(builtins).keys()
    for module in (tg, tg._functions, tg.linalg, tg.special, tg.testing):
        for name, value in public(module).items():
            assert inspect.getdoc(value), name
            assert name.endswith("Result") or re.search(rf"[`.]{name}\b", manual), name
