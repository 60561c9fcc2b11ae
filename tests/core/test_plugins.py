import shutil

import pytest

import fadebed
from fadebed_common.errors import FadebedError, InputError
from harness import BARE, ROOT, WIRINGS, play, write_task

both = pytest.mark.parametrize("wiring", WIRINGS)


def plugin(tmp_path, base, method):
    path = tmp_path / "mine.py"
    path.write_text(f"from fadebed import *\nclass Mine({base}):\n    def {method}\n")
    return str(path)


def test_the_examples_run_from_another_folder_through_the_python_api(tmp_path):
    scenario = shutil.copytree(ROOT / "examples", tmp_path / "mine") / "own.yaml"
    settings = {"clients": 4, "speed": "max"}
    simulated = fadebed.simulate(scenario, settings, out=tmp_path / "simulated")
    real = fadebed.run(scenario, settings, out=tmp_path / "real")
    assert simulated.updates.equals(real.updates)
    assert real.rounds["accuracy"].iloc[-1] > 0.7 > real.summary["initial_metrics"]["accuracy"]
    assert (real.folder / "report.html").exists()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("1 / 0", r"ZeroDivisionError.*mine\.py, line 3"),
        ("None", "not a Plan"),
        ("Plan(wait_for=[99])", "client 99"),
        ("Plan()", "nobody can arrive"),
        ("Plan(arrivals=0)", "at least 1"),
        ("Plan(cutoff_us=float('nan'))", "finite"),
        ("Plan(arrivals=1, train=[])", "nobody can arrive"),
    ],
)
def test_a_policy_that_fails_is_named(tmp_path, answer, cause):
    name = plugin(tmp_path, "Policy", f"plan(self, round): return {answer}")
    with pytest.raises(FadebedError, match=rf"policy '.*mine\.py'.*{cause}"):
        play(tmp_path / "run", BARE | {"policy": name})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("{}", "names"), ("{'weight': [1]}", "shape"), ("{'weight': model['weight'] / 0}", "not finite")],
)
def test_an_aggregation_rule_that_fails_is_named(tmp_path, answer, cause):
    name = plugin(tmp_path, "Aggregator", f"merge(self, model, updates, total_samples): return {answer}")
    with pytest.raises(FadebedError, match=rf"aggregation '.*mine\.py'.*{cause}"):
        play(tmp_path / "run", BARE | {"aggregation": name})


def test_an_aggregation_rule_makes_the_model(tmp_path):
    from safetensors.numpy import load_file

    name = plugin(tmp_path, "Aggregator", "merge(self, model, updates, total): model['weight'] += total; return model")
    run = play(tmp_path / "run", BARE | {"aggregation": name, "clients": 3, "rounds": 2})
    assert set(load_file(run.path / "model.safetensors")["weight"]) == {6}


@both
def test_an_allocator_that_fails_is_named(tmp_path, wiring):
    name = plugin(tmp_path, "Allocator", "allocate(self, slot): raise KeyError('oops')")
    with pytest.raises(FadebedError, match=r"allocator '.*mine\.py'.*oops"):
        play(tmp_path / "run", BARE | {"clients": 2, "uplink": {"allocator": name}}, wiring)


@both
@pytest.mark.parametrize("method", ["data(self, client)", "loss(self, outputs, targets)"])
def test_a_task_that_fails_is_named(tmp_path, wiring, method):
    name = write_task(tmp_path / "mine.py", f"def {method}: raise KeyError('oops')")
    with pytest.raises(FadebedError, match=r"task '.*mine\.py:Mine' raised KeyError: 'oops'"):
        play(tmp_path / "run", BARE | {"clients": 2, "task": name}, wiring)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("missing.py", "there is no file"),
        ("no_such_module:Policy", "No module named"),
        (f"{ROOT}/examples/quantile_policy.py:Quantil", "Did you mean 'Quantile'"),
        ({"name": f"{ROOT}/examples/quantile_policy.py", "shar": 1}, "shar"),
        ({"name": f"{ROOT}/examples/quantile_policy.py", "share": 2}, "at most 1"),
    ],
)
def test_a_plugin_that_cannot_be_built_is_bad_input(tmp_path, policy, cause):
    with pytest.raises(InputError, match=cause):
        play(tmp_path / "run", BARE | {"policy": policy})
    assert not (tmp_path / "run").exists()


def test_a_job_that_never_returns_ends_a_simulation(tmp_path):
    name = write_task(tmp_path / "mine.py", "def loss(self, outputs, targets): time.sleep(1e6)")
    with pytest.raises(FadebedError, match=r"limits\.job_s"):
        play(tmp_path / "run", BARE | {"clients": 1, "task": name, "limits.job_s": 0.2})
