"""Fits the polynomials of lib/CPU/Math/Elementary.cpp, and prints their coefficients.

Each polynomial minimizes the largest relative error of the function that it is part of. The Remez
exchange algorithm finds it. Rounding all coefficients to f32 at once would spoil the fit, so the
lowest is rounded first, the others are fitted again to make up for it, and so on.
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

SAMPLES = 1000


class Fit(NamedTuple):
    """A polynomial P(t) that is close to `target(t)`, for t between `low` and `high`."""

    formula: str
    terms: int
    low: float
    high: float
    target: Callable
    # The relative error of the whole function, for each unit by which P(t) is wrong.
    weight: Callable


def series(formula, terms, low, high, function, power, leading=lambda x: x):
    """For function(x) = leading(x) + x^power P(x)."""
    return Fit(
        formula,
        terms,
        low,
        high,
        lambda x: (function(x) - leading(x)) / x**power,
        lambda x: x**power / function(x),
    )


def in_squares(formula, terms, high, *rest):
    """The same with P(x^2), for an odd or even function on [-high, high]."""
    fit = series(formula, terms, 0, high**2, *rest)
    return fit._replace(
        target=lambda t: fit.target(mp.sqrt(t)), weight=lambda t: fit.weight(mp.sqrt(t))
    )


def nothing(x):
    return 0


HALF_LN2 = float(mp.ln2) / 2
FITS = [
    series("exp(x) = P(x), for |x| <= ln(2) / 2", 7, -HALF_LN2, HALF_LN2, mp.exp, 0, nothing),
    series("2^x = P(x), for |x| <= 1/2", 7, -0.5, 0.5, lambda x: 2**x, 0, nothing),
    series("exp(x) - 1 = x + x^2 P(x), for |x| <= ln(2) / 2", 5, -HALF_LN2, HALF_LN2, mp.expm1, 2),
    series(
        "ln(1 + x) = x + x^2 P(x), for 1 + x in [sqrt(1/2), sqrt(2)]",
        9,
        0.5**0.5 - 1,
        2**0.5 - 1,
        mp.log1p,
        2,
    ),
    in_squares("sin(x) = x + x^3 P(x^2), for |x| <= 0.83", 3, 0.83, mp.sin, 3),
    in_squares("cos(x) = P(x^2), for |x| <= 0.83", 5, 0.83, mp.cos, 0, nothing),
    in_squares("tanh(x) = x + x^3 P(x^2), for |x| <= 0.625", 5, 0.625, mp.tanh, 3),
    in_squares("erf(x) = x + x P(x^2), for |x| <= 1", 7, 1, mp.erf, 1),
    Fit(
        "erf(x) = 1 - 2^P(x - 1), for x in [1, 4]",
        7,
        0,
        3,
        lambda t: mp.log(mp.erfc(t + 1), 2),
        lambda t: mp.ln2 * mp.erfc(t + 1) / mp.erf(t + 1),
    ),
]


def alternating_peaks(errors, count):
    """The indices of `count` extrema of alternating sign, among them the largest."""
    lobes = np.split(np.arange(len(errors)), np.flatnonzero(np.diff(errors > 0)) + 1)
    peaks = [lobe[np.abs(errors[lobe]).argmax()] for lobe in lobes]
    while len(peaks) > count:
        sizes = np.abs(errors[peaks])
        least = sizes.argmin()
        # The signs still alternate without a peak at an end, or without two neighbours.
        if len(peaks) == count + 1 or least in (0, len(peaks) - 1):
            del peaks[0 if sizes[0] < sizes[-1] else -1]
        else:
            first = least - 1 if sizes[least - 1] < sizes[least + 1] else least
            del peaks[first : first + 2]
    return peaks


def remez(points, targets, weights, terms):
    """The coefficients that minimize the largest weighted error at `points`."""
    x, y, w = (np.array(column, dtype=float) for column in (points, targets, weights))
    reference = [len(x) * (2 * i + 1) // (2 * terms + 2) + 1 for i in range(terms + 1)]
    for _ in range(50):
        rows = [
            [points[at] ** k for k in range(terms)] + [(-1) ** i / weights[at]]
            for i, at in enumerate(reference)
        ]
        *coefficients, _ = mp.lu_solve(rows, [targets[at] for at in reference])
        errors = w * (np.polyval(np.array(coefficients[::-1], dtype=float), x) - y)
        previous, reference = reference, alternating_peaks(errors, terms + 1)
        if reference == previous:
            return coefficients
    raise ArithmeticError("the exchange does not converge")


@mp.workdps(50)
def solve(fit):
    """The coefficients, lowest first, and their largest relative error."""
    # Chebyshev nodes, which also avoid 0, where many of the targets are 0 / 0.
    middle, radius = mp.mpf(fit.low + fit.high) / 2, mp.mpf(fit.high - fit.low) / 2
    points = [middle - radius * mp.cospi(mp.mpf(i + 0.5) / SAMPLES) for i in range(SAMPLES)]
    targets = [fit.target(t) for t in points]
    weights = [abs(fit.weight(t)) for t in points]
    rounded = []
    for terms in range(fit.terms, 0, -1):
        rounded.append(float(np.float32(remez(points, targets, weights, terms)[0])))
        # P(t) = c + t Q(t), and Q is fitted next.
        targets = [(y - rounded[-1]) / t for t, y in zip(points, targets, strict=True)]
        weights = [w * abs(t) for t, w in zip(points, weights, strict=True)]
    return rounded, float(max(abs(y * w) for y, w in zip(targets, weights, strict=True)))


def spell(coefficients):
    """As C++. Nine digits identify an f32."""
    return "{" + ", ".join(f"{coefficient:.9g}" for coefficient in coefficients) + "}"


if __name__ == "__main__":
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"{fit.formula}: relative error {error:.3g}\n{spell(coefficients)}")
