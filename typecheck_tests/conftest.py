import pytest
from harness import Mypy


@pytest.fixture(scope="session")
def mypy(tmp_path_factory):
    return Mypy(tmp_path_factory.mktemp("mypy"))
