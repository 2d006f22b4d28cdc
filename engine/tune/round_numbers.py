"""Select the roundest number in a range."""

import math
from collections.abc import Iterator
from fractions import Fraction

# Roundest first. A pair (base, limit) stands for the numbers `multiplier * base ** exponent`, `multiplier <= limit`.
_NUMBER_CLASSES = [(2, 1), (2, 3), (10, 1), (2, 7), (10, 9), (2, 15), (10, 99), (2, 63)] + [
    (10, 10**digits - 1) for digits in range(3, 20)
]
_MIN_BINARY_EXPONENT = -3  # Smaller powers of two have long decimal representations.


def iter_round_numbers(low: float, high: float, *, integer: bool) -> Iterator[int | float]:
    """Yield round numbers in the closed range from `low` to `high`, roundest first, and finally `low` and `high`.

    Powers of two and their small multiples precede decimal numbers. Of equally round numbers, the nearest to the
    geometric center of the range is first. With `integer`, the limits and the results are integers.
    """
    if low <= 0 <= high:
        yield 0 if integer else 0.0
    if high > 0:
        yield from _iter_positive_numbers(low if low > 0 else min(1, high / 2), high, integer)
    if low < 0:
        yield from (
            -number for number in _iter_positive_numbers(-high if high < 0 else min(1, -low / 2), -low, integer)
        )
    yield from (low, high)


def _iter_positive_numbers(low: float, high: float, integer: bool) -> Iterator[int | float]:
    center = Fraction(math.sqrt(low) * math.sqrt(high))
    for base, limit in _NUMBER_CLASSES:
        numbers: set[int | float] = set()
        for exponent in range(math.floor(math.log(low, base) - math.log(limit, base)), int(math.log(high, base)) + 2):
            if exponent < 0 and (integer or (base == 2 and exponent < _MIN_BINARY_EXPONENT)):
                continue
            step = Fraction(base) ** exponent
            for multiplier in range(center // step - 1, center // step + 3):
                exact = min(max(multiplier, 1), limit) * step
                numbers.add(int(exact) if integer else float(exact))
        in_range = sorted(number for number in numbers if low <= number <= high)
        yield from sorted(in_range, key=lambda number: abs(math.log(number / center)))
