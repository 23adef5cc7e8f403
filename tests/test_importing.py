"""The public submodules are imported at their first use, however they are reached."""

import pickle
import subprocess
import sys

import pytest

import typegrad as tg

FIRST_USES = [
    "assert not {'typegrad.linalg', 'typegrad._ops.solving', 'typegrad.special'} & {*sys.modules}",
    "assert {'linalg', 'special', 'testing'} <= {*dir(tg)}",
    "from typegrad import *; assert linalg.det(M.eye(2)).item() == 1",
    "assert tg.grad(lambda x: tg.special.gammaln(x) * 0 + x)(2.0).item() == 1",
    "assert tg.jit(lambda x: tg.linalg.solve(x, x).sum(), strict=True)(tg.M.eye(3)).item() == 3",
    f"assert pickle.loads({pickle.dumps(tg.linalg.slogdet(tg.M.eye(2)))}).sign.item() == 1",
]


@pytest.mark.parametrize("code", FIRST_USES, ids=range(len(FIRST_USES)))
def test_first_use_in_a_new_process(code):
    subprocess.run(
        [sys.executable, "-c", f"import pickle, sys, typegrad as tg\n{code}"], check=True
    )


def test_a_missing_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="module 'typegrad' has no attribute 'linalgebra'"):
        _ = tg.linalgebra
