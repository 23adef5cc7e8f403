"""Mistakes with derivatives, each followed by its correct twin."""

from dataclasses import dataclass

import typegrad as tg
from typegrad import CV, M, Scalar, derive


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


@dataclass(frozen=True)
class Params:
    w: CV[Feature]
    b: Scalar


def area(a: Scalar, b: Scalar) -> Scalar:
    return a * b


def loss(p: Params, x: M[Row, Feature], y: CV[Row]) -> Scalar:
    return ((x @ p.w + p.b - y) ** 2).mean()


def predict(w: CV[Feature]) -> CV[Row]:
    return x @ w


def energy(w: CV[Feature]) -> Scalar:
    return (predict(w) ** 2).sum()


def power(s: Scalar, n: int) -> Scalar:
    return s**n


def step(w: CV[Feature], gradient: CV[Feature]) -> CV[Feature]:
    return w - 0.1 * gradient


x = M[Row, Feature]([[1, 2], [3, 4], [5, 7]])
y = CV[Row]([1, 2, 3])
w = CV[Feature]([1, -1])
p = Params(w, Scalar(0))
d_loss = derive(loss, wrt="p")

# Three partial derivatives from two parameters.
d1, d2, d3 = derive(area)(2.0, 3.0)  # error: [misc] Need more than 2 values to unpack
da, db = derive(area)(2.0, 3.0)
assert (da.item(), db.item()) == (3, 2)

# An argument missing.
d_loss(p, x)  # error: [call-arg] Too few arguments
d_loss(p, x, y)

# A tuple for a dataclass.
d_loss((w, Scalar(0)), x, y)  # error: [arg-type] expected "Params"
d_loss(Params(w, Scalar(0)), x, y)

# Two data arguments swapped.
d_loss(p, y, x)  # error: [arg-type] Arguments 2 and 3 have incompatible types
d_loss(p, y=x, x=y)  # error: [arg-type] they would fit if swapped
tg.jit(d_loss)(p, y, x)  # error: [arg-type] they would fit if swapped
d_loss(p, y=x, x=x)  # error: [arg-type] expected "ColumnVector[Row] | NumPyArray"
d_loss(p, y=y, x=x)

# A gradient used as a scalar.
slope: Scalar = derive(energy)(w)  # error: [assignment] has type "ColumnVector[Feature]"
slopes: CV[Feature] = derive(energy)(w)

# A Hessian used as a gradient.
step(w, derive(derive(energy))(w))  # error: [arg-type] "Matrix[Feature, Feature]"
step(w, derive(energy)(w))

# A parameter that does not exist.
derive(loss, wrt="params")  # error: [tg-wrt] "loss" has no parameter "params"; it has "p", "x"
derive(loss, wrt="p")

# A misspelt keyword.
d_loss(p, x, y, z=y)  # error: [call-arg] Unexpected keyword argument "z"
d_loss(p, x, y=y)

# A misspelt field.
print(d_loss(p, x, y).bias)  # error: [attr-defined] "Params" has no attribute "bias"
print(d_loss(p, x, y).b)

# A Jacobian used transposed.
tg.jacobian(predict)(w) @ y  # error: [tg-dimension]
tg.jacobian(predict)(w) @ w

# The gradient of a vector.
tg.grad(predict)  # error: [tg-output] grad needs a Scalar output, but "predict" returns
tg.grad(energy)(w)

# An integer differentiated.
derive(power)  # error: [tg-input] "n" of type "int"; make it a Scalar, or leave it out with wrt
assert derive(power, wrt="s")(2.0, 3).item() == 12

# Value and gradient used as the gradient.
step(w, tg.value_and_grad(energy)(w))  # error: [arg-type] "tuple[Scalar, ColumnVector[Feature]]"
step(w, tg.value_and_grad(energy)(w)[1])

# Value and gradient in the wrong order.
first, second = tg.value_and_grad(energy)(w)
step(w, first)  # error: [arg-type] incompatible type "Scalar"
step(w, second)

# A tangent of the wrong shape.
tg.jvp(predict, (w,), (y,))  # error: [tg-dimension] Tangent 1 is "ColumnVector[Row]"
tg.jvp(predict, (w,), (w,))
