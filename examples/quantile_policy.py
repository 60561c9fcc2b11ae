"""A round policy: cut off when most clients are expected to have finished, but leave nobody far behind."""

from dataclasses import dataclass

import numpy as np

from fadebed import Plan, Policy, Round


@dataclass
class Quantile(Policy):
    share: float = 0.7  # fields come from the scenario's `policy` section
    max_gap: int = 3

    needs_uplinks = False  # it never calls round.uplink_bps

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise ValueError("share must be above 0 and at most 1")

    def plan(self, round: Round) -> Plan:
        remaining_us = [round.remaining_us(client) for client in round.clients]
        overdue = [client for client in round.clients if round.gap(client) >= self.max_gap]
        cutoff_us = int(np.quantile(remaining_us, self.share)) + 1  # finishing at the cut-off is too late
        return Plan(cutoff_us=cutoff_us, wait_for=overdue)
