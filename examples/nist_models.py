"""The models of NIST's nonlinear regression problems. NIST's b1 is `b[0]` here."""

from collections.abc import Callable
from math import pi

import typegrad as tg
from typegrad import CV, M


class Point(tg.Dim): ...


class Predictor(tg.Dim): ...


class Parameter(tg.Dim): ...


Curve = Callable[[CV[Parameter], CV[Point]], CV[Point]]


def saturation(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    return -b[0] * tg.expm1(-b[1] * x)


def chwirut(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    return tg.exp(-b[0] * x) / (b[1] + b[2] * x)


def three_cycles(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    def cycle(period: tg.Real, cosine: tg.Scalar, sine: tg.Scalar) -> CV[Point]:
        angle = 2 * pi * x / period
        return cosine * tg.cos(angle) + sine * tg.sin(angle)

    return b[0] + cycle(12, b[1], b[2]) + cycle(b[3], b[4], b[5]) + cycle(b[6], b[7], b[8])


def two_peaks(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    first = b[2] * tg.exp(-(((x - b[3]) / b[4]) ** 2))
    second = b[5] * tg.exp(-(((x - b[6]) / b[7]) ** 2))
    return b[0] * tg.exp(-b[1] * x) + first + second


def three_decays(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    return b[0] * tg.exp(-b[1] * x) + b[2] * tg.exp(-b[3] * x) + b[4] * tg.exp(-b[5] * x)


def quadratic_ratio(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    return (b[0] + b[1] * x + b[2] * x**2) / (1 + b[3] * x + b[4] * x**2)


def cubic_ratio(b: CV[Parameter], x: CV[Point]) -> CV[Point]:
    above = b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3
    return above / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3)


CURVES: dict[str, Curve] = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "Eckerle4": lambda b, x: b[0] / b[1] * tg.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "ENSO": three_cycles,
    "Gauss1": two_peaks,
    "Gauss2": two_peaks,
    "Gauss3": two_peaks,
    "Hahn1": cubic_ratio,
    "Kirby2": quadratic_ratio,
    "Lanczos1": three_decays,
    "Lanczos2": three_decays,
    "Lanczos3": three_decays,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * tg.exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * tg.exp(-x * b[3]) + b[2] * tg.exp(-x * b[4]),
    "Misra1a": saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Rat42": lambda b, x: b[0] / (1 + tg.exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + tg.exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - tg.arctan(b[2] / (x - b[3])) / pi,
    "Thurber": cubic_ratio,
}
NAMES = sorted([*CURVES, "Nelson"])


def residuals(b: CV[Parameter], name: str, x: M[Point, Predictor], y: CV[Point]) -> CV[Point]:
    if name == "Nelson":  # The one problem with two predictors, and it models log(y).
        return b[0] - b[1] * x[:, 0] * tg.exp(-b[2] * x[:, 1]) - tg.log(y)
    return CURVES[name](b, x[:, 0]) - y
