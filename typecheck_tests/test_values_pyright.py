"""Without the plugin, pyright knows operators and dimensions, and raises no false errors."""

import pytest
from harness import CASES, expected_errors, pyright

SOURCES = {path.name: path.read_text(encoding="utf-8") for path in CASES if "values_" in path.name}
PATHS = [path for path in CASES if path.name in SOURCES]


@pytest.fixture(scope="module")
def errors():
    return pyright(PATHS)


@pytest.mark.parametrize("name", SOURCES)
def test_correct_lines_pass(name, errors):
    mistakes = expected_errors(SOURCES[name])
    # The stubs alone may know less than the plugin, which is all that `assert_type` objects to.
    false = [e for e in errors if e.file == name and e.code != "reportAssertTypeFailure"]
    assert not [error for error in false if error.line not in mistakes]


def test_products_have_their_exact_types_and_errors(errors):
    name = "values_products.py"
    lines = {error.line for error in errors if error.file == name}
    assert lines == set(expected_errors(SOURCES[name]))


def test_only_the_use_of_math_goes_unnoticed_among_the_common_mistakes(errors):
    name = "values_mistakes.py"
    missed = set(expected_errors(SOURCES[name])) - {e.line for e in errors if e.file == name}
    assert all("math." in SOURCES[name].splitlines()[line - 1] for line in missed)
