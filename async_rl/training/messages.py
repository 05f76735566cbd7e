"""What learners tell the launcher."""

from typing import Any, NamedTuple

from async_rl.emulator.difference import Difference
from async_rl.environments.recorder import RecordedEpisode


class Episode(NamedTuple):
    learner: int
    step: int
    score: float
    details: dict[str, Any]


class Report(NamedTuple):
    learner: int
    seconds: dict[str, float]  # by stage, since the last report
    means: dict[str, float]
    state: dict[str, Any]


class Recorded(NamedTuple):
    step: int
    episode: RecordedEpisode


class Differed(NamedTuple):
    learner: int
    difference: Difference


class Warned(NamedTuple):
    text: str


class Failure(NamedTuple):
    learner: int
    error: str
    traceback: str
    diverged: bool  # then the shared weights are not worth saving


Event = Episode | Report | Recorded | Differed | Warned
Message = Event | Failure
