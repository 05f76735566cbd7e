"""What a host runs: one learner, from making its environments to reporting its failure."""

import pickle
import traceback
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

from async_rl import plugins
from async_rl.config.schema import Config
from async_rl.emulator.difference import Difference
from async_rl.environments.compiled import Oversight
from async_rl.environments.factory import EnvironmentFactory
from async_rl.environments.recorder import RecordedEpisode, Recorder
from async_rl.errors import BadInput
from async_rl.seeding import seed_globals
from async_rl.storage.run_folder import RunFolder
from async_rl.training.global_dict import GlobalDict, RunState
from async_rl.training.messages import Differed, Failure, Recorded, Warned
from async_rl.training.replay_file import ReplayFile
from learners.algorithms.off_policy import OffPolicyAlgorithm
from learners.learner import Learner
from networks.local import use_one_core
from networks.pickling import pickled
from networks.shared import SharedNetwork


class Job:
    def __init__(
        self,
        config: Config,
        network: SharedNetwork,
        run_state: RunState,
        parts: bytes | None = None,
        folder: RunFolder | None = None,
    ) -> None:
        """`parts` are those of a job on another machine. With a `folder`, replay buffers are kept there."""
        self._folder = folder
        self.config, self.network, self.run_state = config, network, run_state
        self.parts = parts or pickled((EnvironmentFactory(config), config.learner_keywords()))

    def run(self, index: int, state: dict[str, Any] | None, launcher: Connection) -> None:
        try:
            self._learn(index, state, launcher)
        except BaseException as error:
            diverged = isinstance(error, FloatingPointError)
            is_explained = diverged or isinstance(error, BadInput)
            summary = str(error) if is_explained else f"{type(error).__name__}: {error}"
            frames = "" if is_explained else "".join(traceback.format_tb(error.__traceback__))
            with suppress(OSError):  # the launcher may be gone
                launcher.send(Failure(index, summary, frames, diverged))

    def _learn(self, index: int, state: dict[str, Any] | None, launcher: Connection) -> None:
        config = self.config
        use_one_core()
        plugins.import_sources(*config.plugin_names())
        make_environments, keywords = pickle.loads(self.parts)
        seed = (config.seed, index, state["steps"] if state else 0)
        seed_globals(seed)

        def report(difference: Difference) -> None:
            self.run_state.note_difference()
            launcher.send(Differed(index, difference))

        def warn(text: str) -> None:
            launcher.send(Warned(text))

        threads = config.num_learners if config.backend == "thread" else 1
        oversight = Oversight(report, self.run_state.emulators_differ, threads)
        envs = make_environments(config.envs_per_learner, seed, oversight=oversight, warn=warn)
        if config.record_best_games:

            def send(episode: RecordedEpisode) -> None:
                launcher.send(Recorded(self.run_state.counter.total(), episode))

            envs = Recorder(envs, send, config.record_observations, best=config.record_best_games)
        with closing(envs):
            global_dict = GlobalDict(self.run_state, index, launcher.send)
            learner = Learner(envs, self.network, global_dict, index=index, state=state, **keywords)
            if self._folder and isinstance(learner.algorithm, OffPolicyAlgorithm):
                _run_and_keep_replay(learner, ReplayFile(self._folder.replay(index), learner.algorithm, config, warn))
            else:
                learner.run()


def _run_and_keep_replay(learner: Learner, file: ReplayFile) -> None:
    report = learner.global_dict["add_report"]

    def report_and_save(**measurements: Any) -> None:
        report(**measurements)
        file.save_if_due()

    learner.global_dict["add_report"] = report_and_save
    file.load()
    learner.run()
    file.save()
