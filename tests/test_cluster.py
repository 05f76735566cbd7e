import os
import pickle
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import PATIENCE, checkpoint, rows, summary, toy, wait_for

import async_rl
from async_rl.cli import run_command
from async_rl.ray_cluster import Node
from async_rl.training.cluster.node import Link
from async_rl.training.cluster.parameters import Parameters
from async_rl.training.cluster.worker_pool import spread
from async_rl.training.global_dict import RunState
from async_rl.training.messages import Differed
from async_rl.visualization.curves import Run
from benchmarks.namespaces import ray_address, two_nodes
from benchmarks.program import PROGRAM


class Member:
    """A node without Ray or learners. `meanwhile` happens while its update is on the way."""

    def __init__(self, name, parameters):
        self.network = async_rl.make_network(
            async_rl.load_config(env=toy("Matching"), num_learners=1, normalise_observations=True)
        )
        self.weights, self.state = self.network.arrays["weights"], RunState(1, steps=100, total_steps=1000)
        self.weights[:] = 0
        self.meanwhile = lambda: None
        self.link = Link(
            name, 2, self.network, self.state, lambda update: self.meanwhile() or parameters().exchange(update)
        )

    def learn(self, change):
        self.weights += change
        self.state.counter.add(0, 10)

    def exchange(self):
        self.link.exchange(ready=True, state_age=0)
        return self.weights[0], self.state.counter.total()


@pytest.fixture
def pair():
    first, second = Member("a", lambda: parameters), Member("b", lambda: parameters)
    parameters = Parameters(np.zeros_like(first.weights), "ab", max_staleness=2)
    return first, second, parameters


def test_nodes_end_up_with_every_change_and_every_step_once(pair):
    first, second, parameters = pair
    first.learn(1)
    second.learn(20)
    second.meanwhile = lambda: second.learn(300)
    assert [first.exchange(), second.exchange()] == [(1, 110), (321, 130)]
    second.meanwhile = lambda: None
    assert [first.exchange(), second.exchange(), first.exchange()] == [(21, 120), (321, 130), (321, 130)]
    assert [parameters.status(stop=True).steps for _ in range(2)] == [30, 0]
    first.exchange()
    assert (first.state.done, second.state.done) == (True, False)


@pytest.mark.parametrize(("lead", "weight", "dropped"), [(2, 102, 0), (3, 3, 1)])
def test_a_change_that_is_too_stale_is_dropped(pair, lead, weight, dropped):
    first, second, parameters = pair
    second.learn(100)
    for _ in range(lead):
        first.learn(1)
        first.exchange()
    assert second.exchange()[0] == first.exchange()[0] == weight
    stats = parameters.status(stop=False).stats
    assert (stats.dropped, stats.highest_staleness) == (dropped, 0 if dropped else 2)


def test_a_difference_between_the_emulators_reaches_every_node(pair):
    first, second, _ = pair
    second.exchange()
    assert not second.state.emulators_differ()
    first.link.add_events([Differed(0, None)])
    first.exchange()
    second.exchange()
    assert second.state.emulators_differ()


def test_a_change_without_a_step_is_merged_too(pair):
    first, second, _ = pair
    first.weights += 1
    assert first.exchange() == second.exchange() == (1, 100)


def test_a_node_that_is_slow_to_start_does_not_blank_the_optimizer_state(pair):
    first, second, parameters = pair
    first.link.exchange(ready=False, state_age=3600)
    first.network.pushes.add(0, 7)
    first.link.exchange(ready=True, state_age=3600)  # the first state goes at once
    second.learn(0)
    second.exchange()
    assert pickle.loads(parameters.snapshot()[1])["pushes"] == 7


def test_observation_statistics_are_averaged_over_the_nodes(pair):
    first, second, _ = pair
    for worker, states in [(first, [3, 5]), (second, [5, 7])]:
        worker.network.observe(np.float32(states).repeat(2).reshape(2, 1, 1, 2))
    for worker in (first, second, first):
        worker.exchange()
    merged = first.network.state_dict()["weights"]
    assert (merged["torso.mean"].tolist(), merged["torso.variance"].tolist()) == ([[5, 5]], [[1, 1]])


def test_learners_are_spread_by_the_nodes_sizes():
    nodes = [Node("a", "", 2), Node("b", "", 6), Node("c", "", 1)]
    assert {node.id: len(each) for node, each in spread(9, nodes).items()} == {"a": 2, "b": 6, "c": 1}
    assert list(spread(1, nodes).values()) == [[0]]


@pytest.mark.parametrize("command", ["pong backend=ray", "pong backend=ray num_learners=2", "sweep pong --ray auto"])
def test_without_ray_asking_for_it_names_the_extra(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert run_command(command.split()) == 2
    assert "async-rl[ray]" in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_a_dead_or_misspelt_address_is_refused_at_once(capsys):
    with socket.socket() as ours:  # bound, so that nothing else can listen there
        ours.bind(("127.0.0.1", 0))
        for address, cause in [("{}:{}".format(*ours.getsockname()), "refused"), ("head", "host and port")]:
            assert run_command(["pong", "backend=ray", f"ray_address={address}"]) == 2
            assert cause in capsys.readouterr().err


def test_nothing_else_imports_ray():
    script = "import sys; sys.modules['ray'] = None; import async_rl.cli, async_rl.api, async_rl.sweeps.sweep"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(PROGRAM[1]).parent).returncode == 0


@contextmanager
def started_on(machine, *arguments):
    with (
        Path("output").open("w") as output,
        subprocess.Popen(machine.command(*PROGRAM, *arguments), stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        except BaseException:
            machine.kill()
            print(Path("output").read_text())
            raise


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="Ray starts only in network namespaces")
def test_on_two_real_nodes_a_sweep_comes_back_and_a_run_outlives_a_node_and_its_head():
    """One test, since a cluster is slow to start."""
    env = f"env={toy('Matching')}"
    with two_nodes() as (head, second):
        with started_on(
            head, "sweep", "pong", env, "seed=1,2", "total_steps=2000", "run_dir=sweep", "--ray", ray_address(head)
        ) as sweep:
            assert sweep.wait(2 * PATIENCE) == 0
        assert [row["status"] for row in rows("sweep", "results.csv")] == ["finished"] * 2
        assert (
            summary("sweep/seed=2")["run_dir"]
            == Run("sweep/seed=2").config.run_dir
            == str(Path("sweep/seed=2").resolve())
        )
        assert checkpoint("sweep/seed=2")["progress"]["steps"] >= 2000

        keys = ["backend=ray", f"ray_address={ray_address(head)}", "total_steps=1e9", "checkpoint_every_seconds=0.5"]
        with started_on(head, "pong", env, "envs_per_learner=2", "async_update_step=40", "run_dir=run", *keys):
            wait_for(lambda: any(row["learner"] == "1" for row in rows()))
            while sum(row["score"] == "10.0" and row["learner"] == "1" for row in rows()) <= 20:
                so_far = len(rows())
                assert so_far < 20_000  # a bound in episodes, which a slow machine cannot break
                wait_for(lambda so_far=so_far: len(rows()) > so_far)
            wait_for(lambda: "staleness" in Run("run").metrics())
            second.kill()
            wait_for(lambda: f"node {second.address} is lost, with learners 1" in Path("output").read_text())
            steps = checkpoint()["progress"]["steps"]
            wait_for(lambda: checkpoint()["progress"]["steps"] > steps)
            head.kill()

    saved = checkpoint()
    assert saved["network"]["pushes"] > 0
    result = async_rl.resume(
        "run", backend="thread", ray_address=None, total_steps=saved["progress"]["steps"] + 800, quiet=True
    )
    assert result["score"] > 8
