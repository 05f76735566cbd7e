"""Packs a sweep's runs onto the cores, and sees each to its end."""

import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import joblib

from async_rl.building import trial_environment
from async_rl.errors import RunFailed
from async_rl.machine import free_memory
from async_rl.ray_cluster import connect
from async_rl.storage.locks import locked
from async_rl.storage.run_folder import RunFolder
from async_rl.sweeps import ranking
from async_rl.sweeps.attempt import Attempt, Ending, LocalAttempt
from async_rl.sweeps.plan import Trial, make_plan
from async_rl.sweeps.remote import RemoteAttempt
from async_rl.training.display import number
from async_rl.training.interrupts import Interrupts
from async_rl.training.resources import memory_needed

Say = Callable[[str], None]
_TICK_SECONDS = 0.1
_SECONDS_TO_STOP = 8


def sweep(
    source: str, words: list[str], draws: int | None, ray_address: str | None, interrupts: Interrupts, say: Say
) -> None:
    """Runs what is not finished yet, and reports. It returns early after an interrupt."""
    node_cores = [node.cores for node in connect(ray_address)] if ray_address else [joblib.cpu_count()]
    with ExitStack() as stack:
        lock = cache(lambda folder: stack.enter_context(locked(folder)))
        plan = make_plan(source, words, draws, node_cores, lambda: interrupts.requested, lock)
        pinned = lock(plan.folder)
        trials = [replace(each, folder=RunFolder(pinned / each.folder.path.name)) for each in plan.trials]
        for trial in trials:
            if trial.config_name:
                trial.folder.write_config_name(trial.config_name)
        scheduler = Scheduler(trials, node_cores, bool(ray_address), say)
        finished = sum(trial.folder.is_finished for trial in trials)
        say(f"Runs: {len(trials)}, finished already: {finished}, cores: {sum(node_cores)}, in {plan.folder}")
        scheduler.run(interrupts)
        if interrupts.requested:
            return
        settings = ranking.ranked([ranking.Result.of(trial, scheduler.errors) for trial in trials])
        ranking.write_csv(settings, pinned / "results.csv")
        say(f"\n{ranking.table(settings)}\n")
        has_plot = ranking.write_plot(settings, pinned / "curves.png")
        say(f"Wrote results.csv{' and curves.png' * has_plot} in {pinned.resolve()}")
        if failed := sum(not trial.folder.is_finished for trial in trials):
            raise RunFailed(f"{failed} of {len(trials)} runs failed; the same command tries them again")


class Scheduler:
    """`node_cores` has the size of each machine. `errors` has the cause for each run that failed, by its name."""

    def __init__(self, trials: list[Trial], node_cores: list[int], on_ray: bool, say: Say) -> None:
        self._node_cores, self._on_ray, self._say = node_cores, on_ray, say
        self._waiting = deque(trial for trial in trials if not trial.folder.is_finished)
        self._running: list[tuple[Trial, Attempt]] = []
        self._retries: Counter[str] = Counter()
        self._memory: dict[str, int] = {}
        self._free_memory = free_memory()
        self.errors: dict[str, str] = {}

    def run(self, interrupts: Interrupts) -> None:
        try:
            while (self._waiting or self._running) and not interrupts.requested:
                self._start_one_that_fits()
                self._tend(stop=False)
            for_replay = (trial.config.hang_seconds for trial, _ in self._running if trial.config.saves_replay)
            deadline = time.monotonic() + _SECONDS_TO_STOP + max(for_replay, default=0)
            while self._running and time.monotonic() < deadline:
                self._tend(stop=True)
        finally:
            for _, attempt in self._running:
                attempt.close()

    def _cores(self, trial: Trial) -> int:
        return min(trial.config.num_learners, max(self._node_cores))

    def _has_room(self, trial: Trial) -> bool:
        """A replay buffer takes its memory only as it fills, so a run's own check cannot see its neighbours'."""
        together = [trial, *(each for each, _ in self._running)]
        return self._on_ray or len(together) == 1 or sum(map(self._replay_bytes, together)) <= self._free_memory

    def _replay_bytes(self, trial: Trial) -> int:
        config, name = trial.config, trial.folder.path.name
        if config.replay_steps and name not in self._memory:
            with trial_environment(config.model_copy(update={"emulator": "ale"})) as environment:
                self._memory[name] = sum(
                    size for size, _ in memory_needed(config, environment.spec, config.num_learners).values()
                )
        return self._memory.get(name, 0)

    def _start_one_that_fits(self) -> None:
        free = sum(self._node_cores) - sum(self._cores(trial) for trial, _ in self._running)
        if trial := next(
            (trial for trial in self._waiting if self._cores(trial) <= free and self._has_room(trial)), None
        ):
            self._waiting.remove(trial)
            self._say(f"{'Resuming' if trial.folder.latest.exists() else 'Starting'} {trial.folder.path.name}")
            run = trial.config, trial.folder
            self._running.append(
                (trial, RemoteAttempt(*run, self._cores(trial)) if self._on_ray else LocalAttempt(*run))
            )

    def _tend(self, stop: bool) -> None:
        time.sleep(_TICK_SECONDS)
        for trial, attempt in list(self._running):
            if ending := attempt.poll(stop):
                attempt.close()
                self._running.remove((trial, attempt))
                if not (stop or ending.error or trial.folder.is_finished):
                    ending = Ending("a signal stopped it alone", worth_retrying=True)
                self._conclude(trial, ending)

    def _conclude(self, trial: Trial, ending: Ending) -> None:
        name = trial.folder.path.name
        if ending.worth_retrying and self._retries[name] < trial.config.max_restarts:
            self._retries[name] += 1
            self._waiting.appendleft(trial)
            self._say(f"{name} will go on from its last checkpoint, since {ending.error}")
        elif ending.error:
            self.errors[name] = ending.error.partition("\n")[0]
            self._say(f"{name} failed: {ending.error}")
        elif trial.folder.is_finished:
            self._say(f"{name} ended with a score of {number(trial.folder.read_summary()['score'])}")
