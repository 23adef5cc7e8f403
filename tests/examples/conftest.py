import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def data_folder():
    """The folder of a public data set that the repository does not hold."""

    def find(name):
        root = os.environ.get("TYPEGRAD_DATA")
        if root is None or not Path(root, name).is_dir():
            pytest.skip(f"needs TYPEGRAD_DATA to name a folder that holds {name}/")
        return Path(root, name)

    return find


@pytest.fixture
def run_example():
    def run(script, *arguments):
        command = [sys.executable, EXAMPLES / script, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)

    return run
