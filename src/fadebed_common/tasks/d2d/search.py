"""The cross-entropy search, which labels layouts.

Each step draws schedules from one probability a pair, and moves the probabilities towards the best of them.
The best schedule seen is then polished by switching one pair at a time. Every layout meets the same random
numbers, so its label depends on nothing but its gains.

It is plain numpy over many layouts at once, so a client has no compiler to load.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from fadebed_common.seeds import stream
from fadebed_common.tasks.d2d.rates import Links

VALUES_IN_A_BATCH = 2**16
SMOOTHING = 0.7
LEAST_GAIN = 1e-6  # of the sum rate; a smaller one is rounding


class Effort(NamedTuple):
    samples: int
    elite: int
    steps: int
    restarts: int = 1


LABELLING = Effort(samples=32, elite=4, steps=6)
STRONG = Effort(samples=64, elite=8, steps=12, restarts=4)


def search(snr: np.ndarray, effort: Effort = LABELLING) -> np.ndarray:
    """The best schedule found for each layout."""
    count, pairs, _ = snr.shape
    on = np.empty((count, pairs), bool)
    size = max(1, VALUES_IN_A_BATCH // (effort.samples * pairs))
    for start in range(0, count, size):
        links = Links.of(snr[start : start + size])
        found = np.stack([_polish(links, _cross_entropy(links, effort, d)) for d in _draws(effort, pairs)])
        on[start : start + size] = found[links.sum_rates(found).argmax(0), np.arange(found.shape[1])]
    return on


@cache
def _draws(effort: Effort, pairs: int) -> np.ndarray:
    shape = (effort.restarts, effort.steps, effort.samples, 1, pairs)
    return stream(0, "d2d search").random(shape, np.float32)


def _cross_entropy(links: Links, effort: Effort, draws: np.ndarray) -> np.ndarray:
    layouts = np.arange(len(links.direct))
    chance = np.full(links.direct.shape, 0.5, np.float32)
    best = np.ones_like(chance)
    for uniform in draws:
        candidates = (uniform < chance).astype(np.float32)
        candidates[0] = best
        order = links.sum_rates(candidates).T.argsort()
        elite = candidates[order[:, -effort.elite :].T, layouts]
        best = elite[-1]
        chance += SMOOTHING * (elite.mean(0) - chance)
    return best


def _polish(links: Links, on: np.ndarray) -> np.ndarray:
    """Make the best single switch until none helps."""
    on = on.astype(bool)
    switches = np.eye(on.shape[1], dtype=bool)[:, None]
    rising, rate = np.arange(len(on)), links.sum_rates(on)
    while len(rising):
        rates = links.sum_rates(on[rising] ^ switches)
        switch, best = rates.argmax(0), rates.max(0)
        better = best > rate * (1 + LEAST_GAIN)
        rising, rate, links = rising[better], best[better], links.take(better)
        on[rising, switch[better]] ^= True
    return on
