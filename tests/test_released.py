"""What was written for a release, or stored by one, unchanged. The number in a folder's name is its format version."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ROOT, checkpoint, rows

import async_rl
from async_rl.cli import run_command

RELEASED = ROOT / "tests/released"


def released(pattern):
    return pytest.mark.parametrize(
        "path", sorted(RELEASED.glob(pattern)), ids=lambda path: f"{path.parent.name}/{path.name}"
    )


@released("format-*")
def test_a_run_folder_still_works(path):
    shutil.copytree(path, "run")
    steps, episodes = checkpoint()["progress"]["steps"], rows()
    assert async_rl.load("run").evaluate(3)["mean"] > 100
    assert async_rl.load_config("run/config.yaml").env == "CartPole-v1"
    assert run_command(["plot", "run", "--metric", "epsilon"]) == 0
    assert run_command(["watch", str(next(Path("run/games").iterdir())), "--video", "a.gif", "--max-steps", "2"]) == 0
    assert async_rl.resume("run", total_steps=steps + 1000, target_score=None, quiet=True)["steps"] >= steps + 1000
    assert rows()[: len(episodes)] == episodes


@released("heads-*/*.pt")
def test_each_head_and_optimizer_plays_as_it_did_and_resumes_whole(path):
    expected, stored = json.loads(path.with_name("expected.json").read_text())[path.stem], torch.load(path)
    agent = async_rl.load(path)
    assert agent.evaluate(2)["scores"] == pytest.approx(expected["scores"], rel=1e-2)
    agent.export("agent.pt2")
    states = torch.linspace(-1, 1, *stored["interface"]["frame_shape"]).repeat(2, 1, 1)
    outputs, values, *_ = torch.export.load("agent.pt2").module()(states, *[torch.zeros(2, 8)] * agent.config.lstm)
    assert [*outputs[0].tolist(), values[0].item()] == pytest.approx(expected["outputs"], abs=1e-5)

    async_rl.resume(path, run_dir="run", quiet=True)
    torch.testing.assert_close(checkpoint()["network"], stored["network"], rtol=0, atol=0)
    assert checkpoint()["config"].items() >= stored["config"].items()
    async_rl.resume("run", total_steps=400, quiet=True)
    assert checkpoint()["network"]["pushes"] > stored["network"]["pushes"]


@released("agents-*/pong.pt")
def test_an_atari_agent_still_plays_well(path):
    agent = async_rl.load(path, max_game_frames=16_000, emulator="compiled")
    assert agent.evaluate(2, workers=1)["mean"] > 8


@released("manual-*/*.sh")
def test_the_manuals_commands_run(path):
    shutil.copytree(path.with_name("examples"), "examples")
    for line in path.read_text().splitlines():
        arguments = re.sub(r"^(async-rl|python run\.py) ", "", line)
        assert run_command(shlex.split(arguments, comments=True)) == 0, line


@released("manual-*/api.py")
def test_the_manuals_python_runs(path):
    names = {"__name__": "__main__"}
    exec(path.read_text(), names)
    assert names["summary"]["status"] == "target_reached"
