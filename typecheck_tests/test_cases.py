"""Each file in cases/ gets exactly the errors that it marks, and runs without those statements.

A line that ends in `# error: [code] fragment` must get one error, with that code and with the
fragment in its text. The files named values_* must also suit pyright, which has no plugin.
"""

import pytest
from harness import CASES, mismatches, run_without_mistakes

SOURCES = {path: path.read_text(encoding="utf-8") for path in CASES}


@pytest.fixture(scope="module")
def messages(mypy):
    return mypy.check({f"case_{path.name}": source for path, source in SOURCES.items()})


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_mypy_reports_the_marked_errors(path, messages):
    own = [message for message in messages if message.file == f"case_{path.name}"]
    wrong = mismatches(SOURCES[path], own)
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_correct_statements_run(path):
    run_without_mistakes(SOURCES[path], str(path))
