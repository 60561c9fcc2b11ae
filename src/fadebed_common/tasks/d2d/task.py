"""The D2D paper's task: each client is a pair, and learns from its own channels whether to transmit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch

from fadebed_common.seeds import stream
from fadebed_common.tasks import Task
from fadebed_common.tasks.d2d import layouts
from fadebed_common.tasks.d2d.rates import Links
from fadebed_common.tasks.d2d.search import STRONG, search


def _inputs(snr: np.ndarray) -> np.ndarray:
    return np.sqrt(np.concatenate([np.einsum("nll->nl", snr)[..., None], snr], -1)) / 100


@dataclass
class D2dTask(Task):
    pairs: int = 20
    samples: int = 2000
    csi: str = "own_row"

    stackable: ClassVar[bool] = True

    def model(self) -> torch.nn.Module:
        nn = torch.nn
        return nn.Sequential(
            nn.Linear(self.pairs + 1, 50), nn.ReLU(), nn.Linear(50, 50), nn.ReLU(), nn.Linear(50, 2)
        )

    def data(self, client: int) -> tuple[np.ndarray, np.ndarray]:
        rng, pair = stream(self.seed, "d2d layouts", client), client % self.pairs
        inputs, targets = [], []
        for chunk in layouts.chunks(self.samples, self.pairs):
            snr = layouts.draw(rng, chunk.stop - chunk.start, self.pairs)
            inputs.append(_inputs(snr)[:, pair].copy())
            targets.append(search(snr)[:, pair])
        return np.concatenate(inputs), np.concatenate(targets).astype(np.int64)

    @cached_property
    def _test(self) -> tuple[Links, torch.Tensor, np.ndarray]:
        from fadebed_common.tasks.d2d.exact import optimum

        snr = layouts.draw(stream(self.seed, "d2d test"), 1000, self.pairs)
        return (
            Links.of(snr),
            torch.from_numpy(_inputs(snr)),
            optimum(snr) if self.pairs <= 30 else search(snr, STRONG),
        )

    def evaluate(self, model: torch.nn.Module) -> dict[str, float]:
        links, inputs, best = self._test
        outputs = model(inputs).numpy()
        on = outputs[..., 1] > outputs[..., 0]
        rate = float(links.sum_rates(on).mean())
        return {
            "accuracy": float((on == best).mean()),
            "sum_rate": rate,
            "sum_rate_ratio": rate / float(links.sum_rates(best).mean()),
        }

    def notes(self) -> dict[str, Any]:
        return {"reference": "exact optimum" if self.pairs <= 30 else "strong search"}
