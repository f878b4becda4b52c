"""Activation functions of a tile."""

from typing import Any

from numba import njit

from skneuro.models._tiles._type import if_below, to_exponent

_ROUNDER = 1.5 * 2**23 + 127  # a sum with this is a whole number, with float32's exponent bias
_FLOOR = -70  # exp of less would lead to denormal numbers, which are slow


@njit(inline="always")
def elu_and_rate(x: Any) -> Any:
    """Return ELU and ELU + 1. Each keeps its precision near its own zero."""
    power, excess = _exp_in_parts(if_below(x, 0, if_below(x, _FLOOR, _FLOOR, x), 0))
    rest = power * excess + if_below(x, 0, 0, x)
    return rest + (power - 1), if_below(x, _FLOOR, 0, rest + power)


@njit(inline="always")
def sigmoid(x: Any) -> Any:
    """Return ``1 / (1 + exp(-x))``."""
    power, excess = _exp_in_parts(_minus_size(x))
    odds = power * excess + power
    return if_below(x, 0, odds, 1) / (odds + 1)


@njit(inline="always")
def tanh(x: Any) -> Any:
    """Return ``tanh(x)``, from ``expm1(-2 |x|)`` so that it is precise near 0."""
    power, excess = _exp_in_parts(_minus_size(x + x))
    expm1 = power * excess + (power - 1)
    return if_below(x, 0, expm1, expm1 * -1) / (expm1 + 2)


@njit(inline="always")
def _minus_size(x: Any) -> Any:
    negative = if_below(x, 0, x, x * -1)
    return if_below(negative, _FLOOR, _FLOOR, negative)


@njit(inline="always")
def _exp_in_parts(x: Any) -> Any:
    """Return 2^k and expm1(r), where ``exp(x) = 2^k (1 + expm1(r))`` and ``|r| <= ln(2) / 2``."""
    rounded = x * 1.442695041 + _ROUNDER
    r = x - (rounded - _ROUNDER) * 0.6931471806
    # The polynomial is expm1(r) / r to 5e-7.
    series = (r * r * 0.00836916 + (r * 0.04187571 + 0.16666505)) * (r * r) + (r * 0.49999372 + 1)
    return to_exponent(rounded), r * series
