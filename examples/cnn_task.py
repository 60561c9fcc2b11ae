"""A small CNN that tells which way a noisy stripe runs. Each client sees mostly two of the four directions."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fadebed import Task


@dataclass
class Stripes(Task):
    samples: int = 200  # fields come from the scenario's `task` section
    noise: float = 1.0

    def model(self) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
            nn.Flatten(), nn.Dropout(0.1), nn.Linear(8 * 5 * 5, 4),
        )  # fmt: skip

    def data(self, client: int) -> tuple[np.ndarray, np.ndarray]:
        shares = np.roll([0.4, 0.4, 0.1, 0.1], client)
        return self._draw(np.random.default_rng([self.seed, 1, client]), self.samples, shares)

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        images, labels = map(torch.from_numpy, self._draw(np.random.default_rng([self.seed, 0]), 500, None))
        scores = model(images)
        accuracy = (scores.argmax(1) == labels).float().mean()
        return {"accuracy": accuracy.item(), "loss": self.loss(scores, labels).item()}

    def _draw(self, rng: np.random.Generator, count: int, shares: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        y, x = np.mgrid[-6:6, -6:6]
        labels = rng.choice(4, count, p=shares)
        stripes = np.stack([x, y, x + y, x - y])[labels] - rng.integers(-3, 4, (count, 1, 1))
        images = (abs(stripes) <= 1) + self.noise * rng.standard_normal((count, 12, 12))
        return images[:, None].astype(np.float32), labels
