"""Scores a checkpoint."""

import pickle
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import joblib

from async_rl import plugins
from async_rl.environments.factory import EnvironmentFactory
from async_rl.environments.names import atari_games
from async_rl.environments.recorder import Recorder
from async_rl.errors import BadInput, RunFailed
from async_rl.evaluation.player import FRAME_CAP, Player
from async_rl.evaluation.statistics import confidence_interval, human_normalised
from async_rl.processes import Child
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.recordings import save_episode
from networks.local import use_one_core
from networks.pickling import pickled

PROTOCOLS: dict[str, dict[str, Any]] = {
    "training": {},
    "noops": {"noop_max": 30, "sticky_actions": 0.0, "max_game_frames": FRAME_CAP},  # Mnih et al. 2015
    "sticky": {"noop_max": 0, "sticky_actions": 0.25, "max_game_frames": FRAME_CAP},  # Machado et al. 2018
}


class Result(NamedTuple):
    score: float
    discounted_return: float
    length: int
    truncated: bool


def evaluate(
    checkpoint: Checkpoint,
    episodes: int = 10,
    *,
    protocol: str = "training",
    greedy: bool = False,
    workers: int | None = None,
    record: str | Path | None = None,
) -> dict[str, Any]:
    """Plays every episode to its end, so short ones are not favoured. The scores do not depend on `workers`."""
    is_atari = checkpoint.config.env in atari_games()
    if protocol not in PROTOCOLS or (PROTOCOLS[protocol] and not is_atari):
        raise BadInput(f"protocol: should be training or, for an Atari game, noops or sticky (got {protocol})")
    if episodes < 1 or (workers is not None and workers < 1):
        raise BadInput("episodes and workers should be at least 1")
    if record is not None and any(Path(record).glob("game_*.npz")):
        raise BadInput(f"record: {record} already holds recorded games")
    checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update=PROTOCOLS[protocol]))
    workers = min(episodes, workers or (joblib.cpu_count() if is_atari else 1))
    folder = None if record is None else Path(record).resolve()
    if workers == 1:
        results = _play(checkpoint, Player.environment_factory(checkpoint), range(episodes), greedy, folder)
    else:
        with ExitStack() as stack:
            shares = [range(first, episodes, workers) for first in range(workers)]
            running = [stack.enter_context(closing(Background(checkpoint, each, greedy, folder))) for each in shares]
            played = [each.results() for each in running]
        results = [played[episode % workers][episode // workers] for episode in range(episodes)]
    return summarise(checkpoint, results) | {"protocol": protocol, "greedy": greedy}


def summarise(checkpoint: Checkpoint, results: list[Result]) -> dict[str, Any]:
    scores = [result.score for result in results]
    return {
        "env": checkpoint.config.env,
        "step": checkpoint.progress.steps,
        "scores": scores,
        "mean": fmean(scores),
        "confidence_interval": confidence_interval(scores),
        "discounted_return": fmean(result.discounted_return for result in results),
        "human_normalised": human_normalised(checkpoint.config.env, fmean(scores)),
        "lengths": [result.length for result in results],
        "cut": sum(result.truncated for result in results),
    }


def describe(report: dict[str, Any]) -> str:
    scores, interval = report["scores"], report["confidence_interval"]
    lines = [
        f"{report['env']} at step {report['step']:,}: {len(scores)} episodes under the {report['protocol']} protocol",
        f"mean score         {report['mean']:.2f}"
        + (" (95% interval {:.2f} to {:.2f})".format(*interval) if interval else ""),
        f"lowest, highest    {min(scores):g}, {max(scores):g}",
        f"discounted return  {report['discounted_return']:.2f}",
    ]
    if report["human_normalised"] is not None:
        lines.append(f"human-normalised   {report['human_normalised']:.0%}")
    lines.append(f"truncated          {report['cut']} of {len(scores)} episodes")
    return "\n".join(lines)


class Background:
    """Episodes played in a process of their own."""

    def __init__(self, checkpoint: Checkpoint, numbers: Sequence[int], greedy: bool, record: Path | None) -> None:
        names = checkpoint.config.plugin_names()
        play = partial(_play, checkpoint, Player.environment_factory(checkpoint), numbers, greedy, record)
        self._child = Child(_work, names, pickled((plugins.objects_among(names), play)))

    def is_done(self, timeout: float = 0) -> bool:
        return self._child.connection.poll(timeout)

    def results(self) -> list[Result]:
        try:
            answer: list[Result] | Exception = self._child.connection.recv()
        except EOFError, OSError:
            raise RunFailed(f"an evaluation's process {self._child.end()}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._child.end()


def _work(names: list[str], work: bytes, parent: Connection) -> None:
    try:
        use_one_core()
        plugins.import_sources(*names)
        objects, play = pickle.loads(work)
        plugins.adopt(objects)
        parent.send(play())
    except Exception as error:
        parent.send(error if isinstance(error, BadInput) else RunFailed(f"{type(error).__name__}: {error}"))


def _play(
    checkpoint: Checkpoint, factory: EnvironmentFactory, numbers: Sequence[int], greedy: bool, record: Path | None
) -> list[Result]:
    config, player, results = checkpoint.config, Player(checkpoint, factory), []
    for number in numbers:
        with player.new_episode(number) as environment:
            if record is not None:
                keep = partial(save_episode, record / f"game_{number + 1:03}.npz", config)
                environment = Recorder(environment, keep, config.record_observations)
            discounted = 0.0
            for t, move in enumerate(player.play(environment, greedy)):
                discounted += config.discount**t * float(move.step.rewards[0])
        episode = move.step.finished[0]
        results.append(Result(episode.score, discounted, episode.length, episode.truncated))
    return results
