"""Type-checks the examples, the notebooks and the benchmarks' workloads in strict mode."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
WITH_A_MISTAKE = ["tour.ipynb", "bayesian_regression.ipynb"]


def test_scripts_and_notebooks_pass(mypy):
    run = mypy.command(*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*.ipynb"))
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_benchmarks_workloads_pass(mypy):
    run = mypy.command(ROOT / "benchmarks" / "workloads")
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("name", WITH_A_MISTAKE)
def test_a_notebook_quotes_the_real_message_for_its_mistake(mypy, tmp_path, name):
    notebook = nbformat.read(EXAMPLES / name, as_version=4)
    (mistake,) = [cell for cell in notebook.cells if cell.source.startswith("if TYPE_CHECKING:")]
    mistake.source = mistake.source.partition("# type: ignore")[0]
    nbformat.write(notebook, tmp_path / name)
    for module in EXAMPLES.glob("*.py"):
        shutil.copy(module, tmp_path)

    (message,) = re.findall(r"error: .*", mypy.command(tmp_path / name).stdout)

    explanation = notebook.cells[notebook.cells.index(mistake) + 1].source
    quoted = " ".join(explanation.split("```")[1].removeprefix("text").split())
    assert re.fullmatch(re.escape(quoted).replace("…", ".*"), " ".join(message.split()))
