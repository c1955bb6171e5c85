#!/usr/bin/env python3
"""Fits the polynomials of the math functions: `fit.py > coefficients.rs`, then `cargo fmt`. It needs mpmath and NumPy.

Each is a minimax fit, by Remez's exchange on a grid, for the relative error of the function that it is a part of.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 60
Real = Any
GRID_POINTS, EXCHANGES = 500, 6


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]  # The result's relative error, for each unit of the polynomial's error.
    interval: tuple[float, float]
    single_terms: int  # Zero if `f32` has no use for it.
    double_terms: int
    single_interval: tuple[float, float] | None = None


def odd_tail(
    name: str, meaning: str, f: Callable[[Real], Real], end: float, single_terms: int, double_terms: int
) -> Fit:
    """`f(x) = x + x^3 P(x^2)`, from zero to `end`."""
    return Fit(
        name,
        f"`({meaning}(x) - x) / x^3` in `x^2`, for `|x| <= {end}`.",
        lambda z: (f(mp.sqrt(z)) - mp.sqrt(z)) / z**1.5,
        lambda z: z**1.5 / f(mp.sqrt(z)),
        (0, end**2),
        single_terms,
        double_terms,
    )


def exp_tail(r: Real) -> Real:
    return (mp.expm1(r) - r) / r**2


def erfc_scaled(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


FITS = [
    Fit(
        "EXP", "`(e^r - 1 - r) / r^2`, for `|r| <= ln(2) / 2`.",
        exp_tail, lambda r: r**2 / mp.exp(r), (-0.3467, 0.3467), 5, 10,
    ),
    Fit(
        "EXPM1", "The same, exact enough for `e^r - 1`.",
        exp_tail, lambda r: r**2 / abs(mp.expm1(r)), (-0.3467, 0.3467), 6, 11,
    ),
    odd_tail("SINH", "sinh", mp.sinh, 1, 4, 7),
    Fit(
        "LOG", "`(ln(1 + f) - f) / f^2`, for `1 + f` between `sqrt(1/2)` and `sqrt(2)`.",
        lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / abs(mp.log1p(f)), (-0.2929, 0.4143), 9, 0,
    ),
    odd_tail("ATANH", "atanh", mp.atanh, 0.1716, 0, 7),
    Fit(
        "ATANH_REST", "`(atanh(x) - x - x^3 / 3) / x^5` in `x^2`, for `|x| <= 0.1716`.",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2, lambda z: z**2, (0, 0.1716**2), 0, 7,
    ),
    odd_tail("SIN", "sin", mp.sin, 0.81, 3, 6),
    Fit(
        "COS", "`(cos(x) - 1) / x^2` in `x^2`, for `|x| <= 0.81`.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), (0, 0.81**2), 4, 7,
    ),
    odd_tail("ATAN", "atan", mp.atan, 1, 8, 20),
    odd_tail("ASIN", "asin", mp.asin, 0.5, 5, 12),
    Fit(
        "CBRT", "A first guess at `cbrt(m)`, for `m` between `sqrt(1/2)` and `sqrt(2)`.",
        mp.cbrt, lambda m: 1 / mp.cbrt(m), (0.707, 1.415), 3, 7,
    ),
    Fit(
        "ERF", "`erf(x) / x - 1` in `x^2`, for `|x| <= 1`, and in `f32` for `|x| <= 0.5`.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), (0, 1), 5, 12, (0, 0.25),
    ),
    Fit(
        "ERFC", "`(1 + 2x) e^(x^2) erfc(x)` in `(x - 3) / (x + 3)`, from `x = 0.5` until `erfc` underflows.",
        erfc_scaled, lambda t: 1 / erfc_scaled(t), (-0.715, 0.803), 10, 22, (-0.715, 0.543),
    ),
]  # fmt: skip


def remez(fit: Fit, interval: tuple[float, float], terms: int) -> tuple[list[Real], Real]:
    """The coefficients from the constant term up, and the largest weighted error."""
    low, high = map(mp.mpf, interval)
    grid = [low + (high - low) * mp.sinpi((at + 0.5) / (2 * GRID_POINTS)) ** 2 for at in range(GRID_POINTS)]
    values, weights = [fit.function(x) for x in grid], [fit.weight(x) for x in grid]
    reference = [int(GRID_POINTS * (at + 0.6) / (terms + 1)) for at in range(terms + 1)]
    for _ in range(EXCHANGES):
        rows = [[grid[at] ** k for k in range(terms)] + [(-1) ** row / weights[at]] for row, at in enumerate(reference)]
        coefficients = list(mp.lu_solve(mp.matrix(rows), [values[at] for at in reference]))[:terms]
        errors = [(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in zip(grid, values, weights)]
        runs = groupby(enumerate(errors), lambda entry: entry[1] > 0)
        reference = [max(run, key=lambda entry: abs(entry[1]))[0] for _, run in runs]
        while len(reference) > terms + 1:
            reference.pop(0 if abs(errors[reference[0]]) < abs(errors[reference[-1]]) else -1)
    return coefficients, max(map(abs, errors))


def main() -> None:
    print("//! Written by `fit.py`. Coefficients go from the constant term up.\n\nuse super::number::Fit;")
    for fit in FITS:
        print(f"\n/// {fit.meaning}\npub const {fit.name}: Fit = Fit {{")
        for field, kind, terms, interval in [
            ("single", np.float32, fit.single_terms, fit.single_interval or fit.interval),
            ("double", np.float64, fit.double_terms, fit.interval),
        ]:
            coefficients, error = remez(fit, interval, terms) if terms else ([], 0)
            if terms:
                print(f"    // Off by at most 2^{float(mp.log(error, 2)):.1f}, before rounding.")
            print(f"    {field}: &[{', '.join(str(kind(float(c))) for c in coefficients)}],")
        print("};")


if __name__ == "__main__":
    main()
