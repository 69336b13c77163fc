"""Checks that two engines gave the same rows, in any order.

Engines round quotients at scales of their own, so two numbers with a fraction agree if they are
within one unit of the smaller scale. Sums of money, with two places in both, must be equal.
"""

import re
from decimal import Decimal

from peers.engines import BenchError, Rows

NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
MONEY_SCALE = 2
DOUBLE_PRECISION = Decimal("1e-14")

Value = Decimal | str


def check(what: str, expected: Rows, actual: Rows) -> None:
    if len(expected) != len(actual):
        raise BenchError(f"{what}: expected {len(expected)} rows, got {len(actual)}")
    for left, right in zip(_sorted(expected), _sorted(actual), strict=True):
        if len(left) != len(right) or not all(map(_agree, left, right)):
            raise BenchError(f"{what}: expected the row {left}, got {right}")


def _sorted(rows: Rows) -> list[list[Value]]:
    parsed: list[list[Value]] = [
        [Decimal(text) if NUMBER.fullmatch(text) else text for text in row] for row in rows
    ]
    return sorted(parsed, key=lambda row: [(isinstance(value, str), value) for value in row])


def _agree(left: Value, right: Value) -> bool:
    if isinstance(left, str) or isinstance(right, str) or left == right:
        return left == right
    smaller, larger = sorted(-int(number.as_tuple().exponent) for number in (left, right))
    unit = max(Decimal(1).scaleb(-smaller), abs(left) * DOUBLE_PRECISION)
    return larger > MONEY_SCALE and abs(left - right) <= unit
