"""An 11-million-parameter model (44 MB) with 5 clients, over gRPC."""

from benchmarks.launching import NO_AIR, ROOT, UNPACED, Rows, finished, launched, peak_mb
from benchmarks.timing import describe

LARGE = {"task": str(ROOT / "benchmarks/large_task.py"), "clients": 5, "training.optimizer": "sgd"}


def measure() -> Rows:
    with launched("run", UNPACED | LARGE | {"rounds": 12}) as run:
        run.after_round(10)
        server, _, emulator, client, *_ = map(peak_mb, run.family)
        model_mb = run.finish()["model_bytes"] / 1e6
        round_s = run.round_s()
    with launched("run", UNPACED | {"task": "none", "clients": 5, "rounds": 10**6}) as run:
        run.after_round(10)
        bare = peak_mb(run.family[2])
    paced = finished("run", NO_AIR | LARGE | {"rounds": 6, "devices.seconds": [3, 4, 5, 6, 7]})
    return [
        ("Unpaced round, with training and checkpoints", round_s, "s"),
        ("Models and updates through the relay (5 down, 5 up)", 10 * model_mb / round_s, "MB/s"),
        (
            "Emulator's peak memory above a small model's",
            emulator - bare,
            f"MB, {(emulator - bare) / model_mb:.1f} models",
        ),
        ("Server's peak memory, with torch", server, "MB"),
        ("A client's peak memory, with torch", client, "MB"),
        ("Paced, with jobs of 3 to 7 s and ideal links", paced["lag_p99_s"] * 1e3, describe(paced)),
    ]
