"""`typegrad check` on files and notebooks, and `%load_ext typegrad`."""

import json

import pytest

from typegrad.__main__ import main
from typegrad._checking.magics import without_magics

SETUP = """\
import numpy as np
import typegrad as tg
from typegrad import CV, Scalar

def norm(w: CV[int]) -> Scalar:
    return (w * w).sum()
"""


def notebook(*sources):
    cells = [{"cell_type": "markdown", "source": ["# Title"]}]
    cells += [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    return json.dumps({"cells": cells, "nbformat": 4})


def test_the_plugin_joins_the_users_configuration(mypy):
    mypy.write(
        {
            "own.ini": "[mypy]\nstrict = True\n",
            "script.py": SETUP + "tg.derive(norm, wrt='v')\ndef loose(x): ...\n",
        }
    )
    result = mypy.run("typegrad", "check", "--config-file", "own.ini", "script.py")
    assert result.returncode == 1
    wrt, untyped, summary = result.stdout.splitlines()
    assert wrt.startswith("script.py:7: error:") and wrt.endswith("[tg-wrt]")
    assert untyped.endswith("[no-untyped-def]")
    assert summary == "Found 2 errors in 1 file (checked 1 source file)"


def test_it_needs_no_configuration(mypy):
    mypy.write({"bare.py": SETUP + "reveal_type(tg.hessian(norm))\n"})
    result = mypy.command("bare.py")
    assert result.returncode == 0
    assert "Matrix[" in result.stdout and "Success" in result.stdout


def test_a_notebook_is_checked_cell_by_cell(mypy):
    cells = [
        "%matplotlib inline\nfrom math import *\n" + SETUP,
        "x = np.ones(2)\nlosses = []\ndef late() -> Scalar:\n    return Scalar(len(files))",
        "é = 'é'; x = CV[int](x)\n!echo it's (fine\nfiles = !ls\nnorm?\ndisplay(files, pi)",
        "%%bash\nthis is no Python",
        "%%time\nfor i in range(3):\n    x = x - tg.grad(norm)(x)\n    losses.append(norm(x))",
        "import asyncio\nawait asyncio.sleep(0)\nfor i in 'ab':\n    %time helper = lambda: 2",
        "def norm(w: CV[int]) -> CV[int]:\n    return w\n\ntg.grad(norm)",
        "from sibling import three\nthree.upper()\nx.nothing",
    ]
    mypy.write({"my notes.ipynb": notebook(*cells), "sibling.py": "three = 3\n"})
    result = mypy.run("typegrad", "check", "my notes.ipynb")
    *errors, summary = result.stdout.splitlines()
    assert sorted((error.partition(": ")[0], error.split()[-1]) for error in errors) == [
        ("my notes.ipynb:cell 8:4", "[tg-output]"),
        ("my notes.ipynb:cell 9:2", "[attr-defined]"),
        ("my notes.ipynb:cell 9:3", "[attr-defined]"),
    ], result.stdout + result.stderr
    assert summary == "Found 3 errors in 1 file (checked 1 source file)"
    assert result.returncode == 1


def test_a_syntax_error_names_its_cell(mypy):
    mypy.write({"broken.ipynb": notebook("x = 1", "y = 2\ndef f(:")})
    result = mypy.run("typegrad", "check", "--output", "json", "broken.ipynb")
    message = (result.stdout or result.stderr).splitlines()[0]
    assert result.returncode == 2
    if message.startswith("{"):
        assert [json.loads(message)[key] for key in ("cell", "line")] == [3, 2]
    else:  # some versions of mypy never print a syntax error as JSON
        assert message.startswith("broken.ipynb:cell 3:2:")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b'{"cells": [', "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"[]", "needs a list of cells"),
        (b'{"worksheets": []}', "needs a list of cells"),
        (b'{"cells": [{"cell_type": "code", "source": 3}]}', "needs a list of cells"),
    ],
)
def test_a_broken_notebook_is_refused(tmp_path, capsys, content, cause):
    path = tmp_path / "a.ipynb"
    if content is not None:
        path.write_bytes(content)
    assert main(["check", str(path)]) == 2
    message = capsys.readouterr().err
    assert "a.ipynb" in message and cause in message


def test_only_real_magics_are_rewritten():
    python = 'text = """\n%d items\n!\n"""\nrest = (7\n    % 2)'
    assert without_magics(python + "\n%pip install \\\n  x\ny = 1") == python + "\npass\n\ny = 1"


SESSION = f"""
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager=dict(enabled=False)))
shell.user_ns["pushed"] = 2
for cell in [
    {SETUP!r},
    "%load_ext typegrad\\nfrom typegrad import *",
    "w, last = [1.0, pushed], _\\nif not pushed: grad(norm, wrt='v')",
    "w = CV[int](w)\\nprint(tg.grad(norm)(w).numpy())",
    "import llvmlite",  # ships no types
    "%unload_ext typegrad",
    "unchecked: int = ''",
]:
    shell.run_cell(cell, store_history=True)
"""


@pytest.fixture
def run_session(mypy, monkeypatch, tmp_path):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    mypy.write({"ipython_session.py": SESSION})
    return lambda: mypy.run("ipython_session")


def test_the_extension_checks_each_cell_and_lets_it_run(run_session):
    result = run_session()
    expected = 'line 2: error: "norm" has no parameter "v"; it has "w"  [tg-wrt]\n'
    assert (result.stderr, result.stdout) == (expected, "[2. 4.]\n")


def test_the_extension_shares_its_cache_with_the_command(mypy, run_session):
    run_session()
    mypy.write({"after.py": SETUP})
    log = mypy.run("typegrad", "check", "--verbose", "after.py").stderr
    assert "Metadata fresh for numpy:" in log and "Metadata fresh for typegrad:" in log
