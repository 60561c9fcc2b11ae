"""A model of 11 million parameters that costs little to train."""

import torch

from fadebed import Task


class Large(Task):
    def model(self) -> torch.nn.Module:
        return torch.nn.Sequential(torch.nn.Linear(1100, 10_000), torch.nn.ReLU(), torch.nn.Linear(10_000, 2))

    def data(self, client: int) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = torch.randn(2, 1100)
        return inputs, (inputs[:, 0] > 0).long()

    def evaluate(self, model: torch.nn.Module) -> dict[str, float]:
        return {}
