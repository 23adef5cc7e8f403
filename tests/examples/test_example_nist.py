import nist
import numpy as np
import pytest

# In NIST's layout, with data that lie exactly on y = 2 * x**3.
POWER_LAW = """\
Dataset Name:  DanWood           (DanWood.dat)
Data:          1 Response  (y)
               1 Predictor (x)
Model:         2 Parameters (b1 and b2)
  b1 =   1     1.5     2.0E+00  0.0E+00
  b2 =   5     4       3.0E+00  0.0E+00
Number of Observations:                      3

Data:  y          x
      2.0E0     1.0E0
     16.0E0     2.0E0
     54.0E0     3.0E0
"""


def test_all_problems_reach_the_certified_parameters(data_folder):
    problems = nist.read_problems(data_folder("nist"))
    assert len(problems) == 27
    for problem in problems:
        estimate = nist.fit(problem, problem.starts[1])
        np.testing.assert_allclose(estimate, problem.certified, rtol=1e-6, err_msg=problem.name)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_problem_is_read_with_either_line_ending(tmp_path, newline):
    (tmp_path / "DanWood.dat").write_text(POWER_LAW, newline=newline)
    (problem,) = nist.read_problems(tmp_path)
    np.testing.assert_array_equal(problem.certified, [2, 3])
    np.testing.assert_allclose(nist.fit(problem, problem.starts[1]), [2, 3], rtol=1e-6)


def test_the_script_fits_a_folder(tmp_path, run_example):
    (tmp_path / "DanWood.dat").write_text(POWER_LAW)
    run = run_example("nist.py", tmp_path)
    assert run.returncode == 0, run.stderr
    assert "1 of 1 reach" in run.stdout


def test_the_script_fails_when_a_fit_misses(tmp_path, run_example):
    (tmp_path / "DanWood.dat").write_text(POWER_LAW.replace("3.0E+00", "3.003E+00"))
    run = run_example("nist.py", tmp_path)
    assert run.returncode == 1
    assert "3.0 digits" in run.stdout


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "no line with the data set's name"),
        (POWER_LAW[:-10], "5 numbers, not 6"),
        (POWER_LAW.replace("DanWood", "Norris"), "Norris is none of the 27"),
        (POWER_LAW.replace("16.0E0", "16,0"), "16,0"),
        (POWER_LAW.replace("16.0E0", "nan"), "not finite"),
    ],
    ids=["empty", "cut off", "a linear problem", "a decimal comma", "a missing value"],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, fault):
    (tmp_path / "DanWood.dat").write_text(text)
    with pytest.raises(nist.DataError, match=rf"DanWood\.dat.*{fault}"):
        nist.read_problems(tmp_path)


@pytest.mark.parametrize("name", [".", "absent"])
def test_a_folder_without_problems_is_refused(tmp_path, name):
    with pytest.raises(nist.DataError, match=r"no \.dat files"):
        nist.read_problems(tmp_path / name)
