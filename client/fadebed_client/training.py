"""The one training loop, for a single job or for a stack of them."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch.func import functional_call, vmap

from fadebed_client.data import Samples, batches
from fadebed_client.optimizer import Optimizer
from fadebed_common import models
from fadebed_common.scenario.clients import Training
from fadebed_common.seeds import stream
from fadebed_common.tasks import Task
from fadebed_common.tensors import Weights


@dataclass(frozen=True)
class Work:
    client: int
    job: int
    base: Weights
    samples: Samples


class _Single:
    """Trains the module itself, so that any model works."""

    def __init__(self, task: Task, model: torch.nn.Module, jobs: Sequence[Work]) -> None:
        self._task, self._model = task, model
        models.load_weights(model, jobs[0].base)
        self.parameters: list[torch.Tensor] = [p for p in model.parameters() if p.requires_grad]

    def loss(self, inputs: Any, targets: Any) -> torch.Tensor:
        return self._task.loss(self._model(inputs), targets)

    def weights(self) -> list[Weights]:
        return [models.weights_of(self._model)]


class _Stack:
    """Trains one copy of the parameters a job. The losses add, so each copy gets its own job's gradient."""

    def __init__(self, task: Task, model: torch.nn.Module, jobs: Sequence[Work]) -> None:
        self._count = len(jobs)
        self._tensors = {
            name: torch.stack([models.to_tensor(job.base[name]) for job in jobs]).requires_grad_(own.requires_grad)
            for name, own in models.tensors_of(model).items()
        }
        self.parameters = [tensor for tensor in self._tensors.values() if tensor.requires_grad]
        self._losses = vmap(lambda tensors, x, y: task.loss(functional_call(model, tensors, (x,)), y))

    def loss(self, inputs: Any, targets: Any) -> torch.Tensor:
        return self._losses(self._tensors, inputs, targets).sum()

    def weights(self) -> list[Weights]:
        arrays = {name: models.to_array(tensor) for name, tensor in self._tensors.items()}
        return [{name: array[index, ...] for name, array in arrays.items()} for index in range(self._count)]


def train(task: Task, model: torch.nn.Module, jobs: Sequence[Work], training: Training) -> list[Weights]:
    """Each job's trained weights. Several jobs at once need a stackable task and equally many samples."""
    learner = (_Stack if len(jobs) > 1 else _Single)(task, model.train(), jobs)
    optimizer = Optimizer(learner.parameters, training)
    generators = [stream(task.seed, "shuffle", job.client, job.job) for job in jobs]
    randomness = models.seeded(task.seed, "train", jobs[0].client, jobs[0].job)
    with nullcontext() if task.stackable else randomness, torch.enable_grad():
        for _ in range(training.epochs):
            for inputs, targets in batches([job.samples for job in jobs], generators, training.batch_size):
                loss = learner.loss(inputs, targets)
                optimizer.step(torch.autograd.grad(loss, learner.parameters, materialize_grads=True))
    return learner.weights()
