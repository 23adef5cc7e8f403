"""Records and dicts whose classes derive from built-in ones."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass

import pytest

import typegrad as tg
from typegrad import Scalar


def record_on(base):
    @dataclass
    class Mixed(base):
        w: Scalar

    return Mixed(Scalar(3))


USES = {
    "input": lambda p: tg.grad(lambda p: p.w * p.w)(p),
    "compiled": lambda p: tg.jit(tg.grad(lambda p: p.w * p.w))(p),
    "output": lambda p: tg.derive(lambda x: type(p)(x * x))(1.0),
    "aux": lambda p: tg.grad(lambda x: (x, type(p)(x)), has_aux=True)(1.0),
    "tree_map": lambda p: tg.tree_map(lambda a, b: a + b, p, p),
    "ravel": tg.ravel,
}


@pytest.mark.filterwarnings("ignore::typegrad.CompileWarning")
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("base", [dict, OrderedDict, list, set, Exception])
def test_a_dataclass_with_other_contents_is_refused(base, use):
    with pytest.raises(tg.KindError, match="Mixed is a dataclass and also a subclass of"):
        USES[use](record_on(base))


@pytest.mark.filterwarnings("ignore::typegrad.CompileWarning")
def test_such_a_dataclass_serves_as_a_constant():
    def f(x, options):
        return x * options.w * sum(options.values())

    options = record_on(dict)
    options["scale"] = 5.0
    for function in (f, tg.grad(f, wrt="x")):
        assert function(Scalar(1), options).item() == 15
        assert tg.jit(function)(Scalar(1), options).item() == 15


class Named(dict):
    def __init__(self, name, **entries):
        super().__init__(entries)


class Table(defaultdict):
    pass


@pytest.mark.parametrize("p", [Named("a", w=Scalar(3)), Counter(w=Scalar(3))])
def test_a_dict_that_its_items_do_not_rebuild_is_refused(p):
    with pytest.raises(tg.KindError, match="does not rebuild"):
        tg.grad(lambda p: p["w"] ** 2)(p)


@pytest.mark.parametrize("p", [OrderedDict(w=Scalar(3)), Table(list, w=Scalar(3))])
def test_other_dicts_keep_their_class(p):
    gradient = tg.grad(lambda p: p["w"] ** 2)(p)
    assert type(gradient) is type(p)
    assert gradient["w"].item() == 6
