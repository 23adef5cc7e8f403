"""Functions are traced as they run, wherever their text is: edited, in a notebook, or nowhere."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from jit_helpers import agree, assert_same, imported, runs_compiled, variants

import typegrad as tg
from typegrad import CV, Scalar

X, Y = Scalar(1.5), Scalar(-2)


def test_several_lambdas_on_a_line():
    pair = (lambda x: x + 1 if x > 0 else x), (lambda x: (lambda y: y * 3 if y > 0 else -y)(x))
    for function in pair:
        assert variants(agree(function, X, Y)) == 1


@pytest.mark.parametrize(
    "edited",
    [
        "def f(x):\n    if x > 0:\n        x = x * 9\n        x = x + 1\n    return x\n",
        "def f(x):\n    if x > 0:\n        x = x * 2\n    x = x + 1\n    return x\n",
        "def f(x):\n    if x < 0:\n        x = x * 2\n        x = x + 1\n    return x\n",
        "def f(x:\n",
    ],
)
def test_a_file_that_was_edited_after_its_import(edited, tmp_path):
    path = tmp_path / "edited.py"
    original = "def f(x):\n    if x > 0:\n        x = x * 2\n        x = x + 1\n    return x\n"
    module = imported(path, original)
    path.write_text(edited)
    compiled = tg.jit(module.f, strict=True)
    assert [compiled(x).item() for x in (X, Y)] == [4, -2]


def test_redefining_a_helper_in_a_notebook():
    pytest.importorskip("IPython")
    script = """
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
        for cell in [
            "import typegrad as tg\\ndef helper(x):\\n  return tg.clip(x, a_min=0, a_max=9)",
            "def helper(x):\\n  return 2 * x",
            "@tg.jit(strict=True)\\ndef f(x: tg.Scalar):\\n"
            "  while x < 10:\\n    x = helper(x)\\n  return x",
            "print(f(1), f(7), f.dispatcher.variant_count)",
            "def helper(x):\\n  return 3 * x",
            "print(f(1))",
        ]:
            shell.run_cell(cell).raise_error()
    """
    assert run_python(script).split() == ["Scalar(16.0)", "Scalar(14.0)", "1", "Scalar(27.0)"]


def test_python_dash_c_has_source_text():
    script = """
        import typegrad as tg
        print(tg.explain(lambda x: x if x > 0 else tg.exp(x), tg.Scalar(1)))
    """
    explanation = run_python(script)
    assert "1 branch" in explanation
    assert "no source" not in explanation


def run_python(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def without_source(text, **names):
    namespace = {"tg": tg, "np": np, "CV": CV, "Scalar": Scalar, **names}
    exec(compile(textwrap.dedent(text), "<stdin>", "exec"), namespace)
    return namespace


def test_without_source_branches_are_guarded():
    module = without_source("""
        import dataclasses, math

        @dataclasses.dataclass
        class Params:
            w: CV
            b: Scalar

            def predict(self, x):
                return self.w * x + self.b * scales[0] + CV(data)

        scales, data, rate = [2.0], np.ones(2), 0.1

        def loss(p: Params, x: Scalar):
            total = sum(p.predict(x * k).sum() for k in range(3)) * math.sqrt(rate)
            return total if x > 0 else p.w.map(lambda w: w * w).sum()

        def step(p, x):
            def inner(q: Params):
                return loss(q, x)

            return tg.tree_map(lambda a, g: a - rate * g, p, tg.derive(inner)(p)), loss(p, x)
    """)
    step, p = module["step"], module["Params"](CV([1, 2]), Scalar(3))
    compiled = agree(step, (p, X), (p, Y))
    for change in ("scales[0] = 5.0", "data[1] = 7", "rate = 0.3"):
        exec(change, module)
        assert_same(compiled(p, X), step(p, X))
    assert variants(compiled) == 2
    assert runs_compiled(compiled, p, X)


@pytest.mark.parametrize(
    "body",
    [
        "return x + np.random.rand()",
        "log.append(x); return x * len(log)",
        "global count; count += 1; return x * count",
        "state['n'] += 1; return x * state['n']",
        "import random; return x + random.random()",
    ],
)
def test_without_source_nothing_is_frozen(body):
    compiled = tg.jit(without_source(f"def f(x):\n {body}", log=[], count=0, state={"n": 0})["f"])
    with pytest.warns(tg.CompileWarning, match="<stdin>:2"):
        assert len({compiled(X).item() for _ in range(3)}) == 3


def test_without_source_lists_are_shared():
    module = without_source("""
        import dataclasses

        @dataclasses.dataclass
        class Path:
            points: list

        def extended(points):
            points.append(points[-1] * 2)
            return points

        def f(x):
            points = [x]
            path = Path(points)
            extended(extended(points)).append(x * x)
            return path, sum(path.points)
    """)
    agree(module["f"], X, Y)


def test_without_source_a_closure_keeps_its_state():
    def repeat(action):
        for _ in range(20):
            action()

    module = without_source(
        """
        def f(x):
            def double():
                nonlocal x
                x = x * 2

            repeat(double)
            return x
        """,
        repeat=repeat,
    )
    assert_same(tg.jit(module["f"], strict=True)(X), Scalar(1.5 * 2**20))
