"""Containers under random kills, pauses and disconnections, with one crash each of the server and the emulator."""

import argparse
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.compose import Project, project
from benchmarks.launching import finished


def soak(stack: Project, clients: int, seconds: float, every_s: float = 10, **more: Any) -> dict[str, Any]:
    """Raises AssertionError unless every round appears once, and accuracy is within a point of a calm run's."""
    settings = {"until.seconds": seconds, **more}
    stack.up(clients, settings)
    stack.after_round(2)
    chaos = stack.chaos("--seconds", seconds, "--every", every_s)
    try:
        for third, service in enumerate(("server", "emulator"), 1):
            stack.wait(lambda third=third: stack.summary["emulated_s"] > third * seconds / 3, 400 + seconds)
            assert stack.chaos("--service", service, "--action", "kill", "--seconds", 0.1, "--down", 0).wait() == 0
        summary = stack.finish(400 + seconds)
    finally:
        chaos.terminate()
        chaos.wait()
    events = Counter(row["kind"] for row in stack.table("events"))
    updates = [(row["client"], row["job"]) for row in stack.table("updates")]
    accuracy = summary["metrics"]["accuracy"]
    calm = finished("simulate", settings | {"clients": clients})["metrics"]["accuracy"]
    assert [int(row["round"]) for row in stack.table("rounds")] == list(range(1, summary["rounds"] + 1))
    assert len(set(updates)) == len(updates) and max(int(row["max_gap"]) for row in stack.table("rounds")) <= 2
    assert events["resumed"] == 2 and events["left"], events
    assert abs(accuracy - calm) <= 0.01, (accuracy, calm)
    return {"rounds": summary["rounds"], **events, "accuracy": accuracy, "calm accuracy": calm}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=600)
    options, began_s = parser.parse_args(), time.monotonic()
    with TemporaryDirectory() as scratch, project(Path(scratch)) as made:
        made.compose("build")
        print("Passed:", soak(made, options.clients, options.seconds), f"in {time.monotonic() - began_s:.0f} s")
