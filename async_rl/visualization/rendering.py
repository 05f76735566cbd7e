"""Draws episodes: the screen, and beside it what the agent thinks."""

from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import cv2
import numpy as np
from torch import Tensor

from async_rl.config.resolve import amend
from async_rl.config.schema import Config
from async_rl.environments.actions import scaled_to
from async_rl.environments.factory import EnvironmentFactory
from async_rl.environments.recorder import RecordedEpisode
from async_rl.errors import BadInput, about_key
from async_rl.evaluation.player import Player, for_play, without_emulator
from async_rl.storage.checkpoint import Checkpoint
from learners.environment import Environment, EnvSpec
from networks.policies import ILLEGAL

_HEIGHT, _PANEL_WIDTH, _MARGIN = 432, 288, 14
_BARS_TOP, _BARS_BOTTOM, _BARS_LEFT, _BARS_RIGHT, _MOST_BARS = 66, 326, 128, 222, 18
_BACKGROUND, _TEXT, _DIM, _ACCENT = (24, 26, 32), (235, 235, 235), (125, 132, 145), (255, 176, 46)
_TRACE_STEPS = 130


class _Bars(NamedTuple):
    title: str
    shares: np.ndarray  # of the full length
    labels: list[str]
    chosen: Container[int] | None  # None for the numbers of one continuous action


def played(checkpoint: Checkpoint, episodes: int, greedy: bool, scores: list[float]) -> Iterator[np.ndarray]:
    """An image for each step of an agent's episodes. Their scores are appended to `scores`."""
    player, spec = Player(checkpoint), checkpoint.spec
    for number in range(episodes):
        with player.new_episode(number, render=True) as environment:
            score, values = 0.0, deque[float](maxlen=_TRACE_STEPS)
            for t, (action, outputs, extras, step) in enumerate(player.play(environment, greedy, with_outputs=True), 1):
                assert outputs is not None
                score += float(step.rewards[0])
                if step.finished and t > 1:  # the environment already shows the next episode
                    break
                values.append(float(outputs.values))
                panel = _panel(score, t)
                _draw_bars(panel, spec.action_names, _bars(player, spec, action, outputs.logits[0]))
                _draw_trace(panel, values)
                _draw_labels(panel, extras)
                yield np.hstack([_enlarged(_render(environment)), panel])
            scores.append(score)


def replayed(
    config: Config, episode: RecordedEpisode, overrides: Mapping[str, Any] | None = None
) -> Iterator[np.ndarray]:
    """An image for each step of a recorded episode."""
    config = amend(without_emulator(config), overrides) if overrides else without_emulator(config)
    screens = _replay(config, episode) if episode.start_state else iter(episode.observations[1:])
    for t, (screen, score) in enumerate(zip(screens, np.cumsum(episode.rewards), strict=True), 1):
        yield np.hstack([_enlarged(screen), _panel(score, t)])


def _replay(config: Config, episode: RecordedEpisode) -> Iterator[np.ndarray]:
    with about_key("env"):
        environment = EnvironmentFactory(for_play(config))(1, (0,), render=True)
    with closing(environment):
        environment.reset(0)
        environment.restore_state(0, episode.start_state)
        for t, (action, reward) in enumerate(zip(episode.actions, episode.rewards, strict=True), 1):
            if environment.step(np.array([action])).rewards[0] != reward:
                raise BadInput(
                    f"{config.env} does not repeat the recorded episode: the reward at step {t} differs."
                    " It must draw all that is random from its own np_random"
                )
            yield _render(environment)


def _render(environment: Environment) -> np.ndarray:
    with about_key("env"):
        return environment.render(0)


def _enlarged(screen: np.ndarray) -> np.ndarray:
    if screen.shape[2:] != (3,):
        screen = cv2.cvtColor(screen, cv2.COLOR_GRAY2RGB)
    # Video codecs work in blocks of 16.
    width = 16 * min(max(1, round(screen.shape[1] * _HEIGHT / screen.shape[0] / 16)), 64)
    return cv2.resize(screen, (width, _HEIGHT), interpolation=cv2.INTER_AREA)


def _write(panel: np.ndarray, text: str, x: int, y: int, colour: tuple[int, ...] = _TEXT, size: float = 0.42) -> None:
    cv2.putText(panel, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _panel(score: float, step: int) -> np.ndarray:
    panel = np.full((_HEIGHT, _PANEL_WIDTH, 3), _BACKGROUND, np.uint8)
    _write(panel, f"score {score:g}", _MARGIN, 30, size=0.65)
    _write(panel, f"step {step:,}", 195, 30, _DIM)
    return panel


def _bars(player: Player, spec: EnvSpec, action: np.ndarray, logits: Tensor) -> _Bars:
    if spec.action_bounds:
        numbers = scaled_to(np.array(spec.action_bounds), action)
        return _Bars("action", (action.clip(-1, 1) + 1) / 2, [f"{each:.2f}" for each in numbers], None)
    if player.plays_q_values:  # they differ little, so their bars span the range between the worst and the best
        q = logits.numpy()
        legal = q[q > ILLEGAL]
        shares = (0.05 + 0.95 * (q - legal.min()) / (np.ptp(legal) + 1e-9)).clip(0)
        return _Bars("Q values", shares, [f"{each:.2f}" if each > ILLEGAL else "-" for each in q], [int(action)])
    sizes = spec.action_sizes or (spec.num_actions,)
    probabilities = np.concatenate([each.softmax(0).numpy() for each in logits.split(sizes)])
    chosen = (np.cumsum(sizes) - sizes + action).tolist()
    return _Bars("action probabilities", probabilities, [f"{each:.0%}" for each in probabilities], chosen)


def _draw_bars(panel: np.ndarray, names: Sequence[str], bars: _Bars) -> None:
    _write(panel, bars.title, _MARGIN, _BARS_TOP - 8, _DIM)
    shown = np.sort(np.argsort(bars.shares)[-_MOST_BARS:])
    pitch = min(26, (_BARS_BOTTOM - _BARS_TOP) // len(shown))
    for row, index in enumerate(shown):
        middle, is_chosen = _BARS_TOP + row * pitch + pitch // 2, bars.chosen is None or index in bars.chosen
        end = _BARS_LEFT + round(float(bars.shares[index]) * (_BARS_RIGHT - _BARS_LEFT))
        cv2.rectangle(
            panel, (_BARS_LEFT, middle - pitch // 3), (end, middle + pitch // 3), _ACCENT if is_chosen else _DIM, -1
        )
        _write(panel, names[index], _MARGIN, middle + 4, _ACCENT if is_chosen else _TEXT, size=0.38)
        _write(panel, bars.labels[index], _BARS_RIGHT + 8, middle + 4)


def _draw_labels(panel: np.ndarray, extras: dict[str, Tensor]) -> None:
    """Those of an algorithm's extras that are one whole number, such as an option."""
    labels = [f"{name} {each.item()}" for name, each in extras.items() if not (each.ndim or each.is_floating_point())]
    _write(panel, "  ".join(labels), _BARS_LEFT, _BARS_BOTTOM + 20, _ACCENT)


def _draw_trace(panel: np.ndarray, values: Sequence[float]) -> None:
    _write(panel, f"value {values[-1]:.2f}", _MARGIN, _BARS_BOTTOM + 20, _DIM)
    trace = np.array(values)
    rises = (trace - trace.min()) / (np.ptp(trace) + 1e-9)
    points = np.column_stack([_MARGIN + 2 * np.arange(len(trace)), _HEIGHT - _MARGIN - 60 * rises])
    cv2.polylines(panel, [points.round().astype(np.int32)], False, _ACCENT, 1, cv2.LINE_AA)
