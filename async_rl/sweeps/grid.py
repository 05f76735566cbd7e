"""Turns `key=a,b` and `key=low..high` into the overrides of each run."""

import math
import random
import re
from collections.abc import Container, Iterable
from itertools import accumulate, product
from typing import NamedTuple

from async_rl.config.files import split_overrides
from async_rl.errors import BadInput
from async_rl.evaluation.statistics import ATARI_5, atari_57

_NUMBER = r"[-+]?(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"(?P<log>log:)?(?P<low>{_NUMBER})\.\.(?P<high>{_NUMBER})")
MOST_RUNS = 20_000
_SUITES = {
    "paper": ["beam_rider", "breakout", "pong", "qbert", "space_invaders"],  # Mnih et al. 2016, figure 1
    "atari5": list(ATARI_5),
    "atari57": list(atari_57()),
}


class Grid(NamedTuple):
    """Values are text, as they were typed."""

    fixed: dict[str, str]
    points: list[dict[str, str]]


def read_grid(words: Iterable[str], draws: int | None, whole_keys: Container[str]) -> Grid:
    """Every combination of the lists, for each of `draws` draws from the ranges."""
    texts = split_overrides(words)
    ranges = {key: match for key, text in texts.items() if (match := _RANGE.fullmatch(text)) and key != "run_dir"}
    if bool(ranges) != bool(draws):
        raise BadInput("--draws N and a range, such as learning_rate=log:1e-4..1e-2, go together")
    lists = {key: _values(key, text) for key, text in texts.items() if key not in ranges}
    axes = {key: values for key, values in lists.items() if len(values) > 1}
    if (count := (draws or 1) * math.prod(map(len, axes.values()))) > MOST_RUNS:
        cause = ", ".join([*axes, *["--draws"] * bool(draws)])
        raise BadInput(f"{cause}: make {count:,} runs, and a sweep is limited to {MOST_RUNS:,}")
    drawn = [
        {key: _draw(key, each, n, _is_whole(key, each, whole_keys)) for key, each in ranges.items()}
        for n in range(draws or 1)
    ]
    points = [dict(zip(axes, values, strict=True)) | draw for draw in drawn for values in product(*axes.values())]
    return Grid({key: values[0] for key, values in lists.items() if key not in axes}, points)


def _values(key: str, text: str) -> list[str]:
    values = [text] if key == "run_dir" else [value.strip() for value in _split_outside_brackets(text)]
    if not all(values):
        raise BadInput(f"{key}: has an empty value; write {key}=a,b without a space, and null for none")
    if key == "env":
        values = [game for value in values for game in _SUITES.get(re.sub(r"[-_]", "", value.lower()), [value])]
    return list(dict.fromkeys(values))


def _split_outside_brackets(text: str) -> list[str]:
    depths = accumulate((letter in "[{") - (letter in "]}") for letter in text)
    return "".join(
        "\0" if letter == "," and not depth else letter for letter, depth in zip(text, depths, strict=True)
    ).split("\0")


def _is_whole(key: str, bounds: re.Match[str], whole_keys: Container[str]) -> bool:
    """An environment's argument has no declared type, so its bounds decide."""
    return key in whole_keys or ("." in key and not re.search("[.eE]", bounds["low"] + bounds["high"]))


def _draw(key: str, bounds: re.Match[str], number: int, whole: bool) -> str:
    low, high = float(bounds["low"]), float(bounds["high"])
    if not low < high < math.inf or (bounds["log"] and low <= 0):
        raise BadInput(f"{key}: {bounds[0]} should go from low to high, and with log: stay above 0")
    share = random.Random(f"{key} {number}").random()  # so that a sweep that is started again draws the same
    value = low * (high / low) ** share if bounds["log"] else low + (high - low) * share
    return str(round(value)) if whole else f"{value:.4g}"
