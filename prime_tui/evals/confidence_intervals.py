"""95% intervals. Each takes one value per task, because the repeats of a task are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_Z = 1.959964
_EACH_SIDE = 0.025
# Stake and weight. Most is on the boldest bet, so that six wins and no loss suffice, as in the sign test.
_BETS = ((0.95, 0.65), (0.7, 0.25), (0.4, 0.1))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def pass_rate(rates: Sequence[float]) -> Estimate:
    """Wilson's interval. A rate varies no more than a single pass or fail would, so repeats only make it safer."""
    count, mean = len(rates), fmean(rates)
    centre = (count * mean + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(mean, max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half)))


def difference(changes: Sequence[float]) -> Estimate:
    """For values from -1 to 1. It holds at any sample size, and assumes no distribution.

    Bet on each value being above m. If the true mean is m or less, no such bet gains on average, so by Markov's
    inequality the stake grows 40-fold at most once in 40 times. The interval is every m that is not ruled out so.
    """
    return Estimate(fmean(changes), _lower_bound(changes), -_lower_bound([-each for each in changes]))


def _lower_bound(values: Sequence[float]) -> float:
    low, high = -1.0, fmean(values)
    for _ in range(40 if high > low else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _rules_out(values, middle) else (low, middle)
    return low


def _rules_out(values: Sequence[float], mean: float) -> bool:
    wealth = 0.0
    for stake, weight in _BETS:
        gains = [1 + stake * ((1 + value) / (1 + mean) - 1) for value in values]
        if min(gains) > 0:
            wealth += weight * math.exp(min(sum(map(math.log, gains)), 100))
    return wealth >= 1 / _EACH_SIDE
