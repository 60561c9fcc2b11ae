"""The exact optimum, by branch and bound.

Switching a pair on never helps another. So once some pairs are on, no completion beats their present rates
plus what each undecided pair would get against them alone.
"""

import numpy as np
from numba import njit

from fadebed_common.tasks.d2d.search import search


def optimum(snr: np.ndarray) -> np.ndarray:
    """The schedule with the largest sum rate for each layout. Time grows exponentially with the pairs."""
    on = search(snr)
    for gains, schedule in zip(snr, on, strict=True):
        order = np.argsort(-gains.diagonal())
        best = schedule[order]
        _improve(gains[order][:, order].astype(np.float64, order="C"), best)
        schedule[order] = best
    return on


@njit(cache=True, nogil=True, error_model="numpy")
def _improve(snr: np.ndarray, best: np.ndarray) -> None:
    pairs = len(best)
    record = 1.0
    for k in range(pairs):
        heard = 1.0
        for j in range(pairs):
            if best[j] and j != k:
                heard += snr[j, k]
        if best[k]:
            record *= 1 + snr[k, k] / heard
    noise = np.ones((pairs + 1, pairs))
    signal = np.empty(pairs)
    direct = np.empty(pairs)
    for k in range(pairs):
        signal[k] = direct[k] = snr[k, k]
        snr[k, k] = 0
    tried = np.zeros(pairs + 1, np.int64)
    depth = 0
    while depth >= 0:
        if depth == pairs or tried[depth] == 2:
            tried[depth] = 0
            if depth < pairs:
                signal[depth] = direct[depth]
            depth -= 1
            continue
        power = 1.0 - tried[depth]
        tried[depth] += 1
        signal[depth] = power * direct[depth]
        bound = 1.0
        for k in range(pairs):
            noise[depth + 1, k] = noise[depth, k] + power * snr[depth, k]
            bound *= 1 + signal[k] / noise[depth + 1, k]
        if bound > record:
            depth += 1
            if depth == pairs:
                record = bound
                for k in range(pairs):
                    best[k] = tried[k] == 1
