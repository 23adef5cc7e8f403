"""The Auto MPG data: 392 cars of 1970 to 1982, from Carnegie Mellon's StatLib by way of the UCI
Machine Learning Repository, as the mlxtend package ships them."""

from dataclasses import dataclass

from mlxtend.data import autompg_data  # type: ignore[import-untyped]

import typegrad as tg
from typegrad import CV

LITRES_PER_100_KM_AT_1_MPG, TONNES_PER_POUND = 235.215, 0.000453592


class Car(tg.Dim): ...


@dataclass(frozen=True)
class Cars:
    fuel: CV[Car]  # Litres per 100 km.
    weight: CV[Car]  # Tonnes.
    horsepower: CV[Car]
    year: CV[Car]
    is_american: CV[Car]  # 1 or 0.


def load_cars() -> Cars:
    table, miles_per_gallon = autompg_data()
    _, _, horsepower, pounds, _, year, origin, _ = table.T
    return Cars(
        fuel=CV(LITRES_PER_100_KM_AT_1_MPG / miles_per_gallon),
        weight=CV(TONNES_PER_POUND * pounds),
        horsepower=CV(horsepower),
        year=CV(1900 + year),
        is_american=CV(origin == 1),
    )


def standardised(x: CV[Car]) -> CV[Car]:
    return (x - x.mean()) / x.std()
