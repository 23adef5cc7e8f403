"""`tg.sum` and `tg.mean` take a mask, as its methods do."""

import pytest
from every_path import on_every_path

import typegrad as tg
from typegrad import CV, RV, M

X = M([[1, -1, 2, 3], [-4, -5, 6, -7]])


@on_every_path
def test_they_count_what_is_true(call):
    assert call(lambda x: tg.sum(x > 0), X) == 4
    assert call(lambda x: tg.mean(x > 0), X) == 0.5
    assert call(lambda x: tg.sum(x > 0, axis=0), X).tolist() == [1, 0, 2, 1]
    assert call(lambda x: tg.mean(x > 0, axis=1), X).tolist() == [0.75, 0.25]
    assert call(lambda x: tg.sum(x[0, 0] > 0), X) == 1


def test_an_axis_leaves_the_usual_kind():
    assert [type(tg.mean(X > 0, axis)) for axis in (0, 1)] == [RV, CV]


@pytest.mark.parametrize("function", [tg.max, tg.prod, tg.var, tg.median, tg.argmax])
def test_what_a_mask_has_no_method_for_is_refused(function):
    with pytest.raises(tg.KindError, match=r"tg\.where"):
        function(X > 0)
