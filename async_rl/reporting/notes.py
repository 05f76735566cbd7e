"""What a reader must know before trusting the report's numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from async_rl.config.owners import bookkeeping_keys
from async_rl.environments.names import atari_games
from async_rl.evaluation.statistics import ATARI_5, atari_57
from async_rl.reporting.baselines import Baselines, Published
from async_rl.reporting.markup import compact, counted
from async_rl.reporting.methods import STOPPING_KEYS, Aggregate, Method, environments
from async_rl.reporting.results import LAST_EPISODES, Result
from async_rl.storage.provenance import keys_changed_on_resume
from async_rl.storage.run_folder import is_run_folder
from async_rl.visualization.curves import label_text, used_values

_FEW_RUNS = 5
_MOST_LISTED = 12
_NEAR = 1.25  # as a ratio of frames


def source_of_scores(results: Sequence[Result], episodes: int | None, protocol: str) -> str:
    if episodes is None:
        return (
            f"A run's score is the mean of its last {LAST_EPISODES} training episodes, or of its last tenth"
            " if those are fewer. No checkpoint was evaluated."
        )
    has_others = protocol != "training" and any(result.env not in atari_games() for result in results)
    return (
        f"A run's score is the mean of {counted(episodes, 'evaluation episode')} of its last checkpoint (latest.pt),"
        f" under the {protocol} protocol{' for Atari games, and otherwise as in training' * has_others}."
    )


def on_runs(results: Sequence[Result], folders: Iterable[Path]) -> Iterator[str]:
    if not any(result.is_finished for result in results):
        yield "No run has finished, so this report is provisional: each run is scored as far as it got."
    for result in results:
        if result.left_out:
            yield f"Left out: {result.run.folder.path}: {result.left_out}."
        elif keys := keys_changed_on_resume(result.run.folder.provenance):
            yield f"{result.run.folder.path} was resumed with another {_listed(keys)}, and is labelled as it is now."
    for folder in folders:
        marks = (mark for name in (".lock", "config_name.txt", "summary.json") for mark in folder.glob(f"*/{name}"))
        for path in sorted({mark.parent for mark in marks}):
            if not is_run_folder(path) and not any(map(is_run_folder, path.glob("*/"))):
                yield f"Left out: {path}: it never started training."
    if any(result.status == "failed" for result in results):
        yield "Leaving out failed runs may flatter the methods that had them."
    if reached := sum(result.status == "target_reached" for result in results if not result.left_out):
        yield f"The target_score stopped {counted(reached, 'run')} early, so their scores say little about a method."


def on_methods(methods: Sequence[Method]) -> Iterator[str]:
    envs = environments(methods)
    for method in methods:
        if lacking := [env for env in envs if env not in method.by_env]:
            yield f"No score for {method.name} on {_listed(lacking)}."
        if varying := _varying_keys(method):
            yield f"The runs of {method.name} are pooled although they differ in: {'; '.join(varying)}."
        seeds = Counter((result.env, result.run.config.seed) for result in method.counted)
        if repeated := [f"seed {seed} on {env}" for (env, seed), count in seeds.items() if count > 1]:
            yield f"Several runs of {method.name} have {_listed(repeated)}. They count as independent; copies are not."


def _varying_keys(method: Method) -> list[str]:
    """Those that are set by game, and plug-ins of one name in several folders."""
    ignored = {"env", *bookkeeping_keys()} - {*STOPPING_KEYS}
    envs: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for result in method.counted:
        for key, value in used_values(result.run).items():
            if key not in ignored:
                envs[key][str(value) if ".py:" in str(value) else label_text(value)].add(result.env)
    return [
        f"{key} ({_listed([f'{value} on {_some(games)}' for value, games in by_value.items()])})"
        for key, by_value in envs.items()
        if len(by_value) > 1
    ]


def on_aggregates(
    methods: Sequence[Method], aggregates: Sequence[Aggregate], games: Sequence[str], by_time: bool
) -> Iterator[str]:
    envs = environments(methods)
    if raw := [env for env in envs if env not in atari_57()]:
        yield f"There is no human score for {_listed(raw)}: reported by raw score, and in no aggregate."
    if unshared := [env for env in envs if env in atari_57() and env not in games]:
        if games:
            yield f"The aggregates leave out {_listed(unshared)}, so that every method is judged on the same games."
        else:
            yield "There are no aggregates, since no game has a score for every method."
    if set(games) == set(ATARI_5):
        yield (
            "These are the Atari-5 games, but the aggregates are plain ones over five games. None is the weighted"
            " estimate of the 57-game median of Aitchison et al. (2023)."
        )
    configs = [result.run.config for each in aggregates for game in games for result in each.method.by_env[game]]
    if changed := sorted({config.env for config in configs if config.mode or config.difficulty}):
        yield f"A mode or difficulty is set on {_listed(changed)}, but human scores are for the default game."
    for each in aggregates:
        name, fewest, most = each.method.name, min(each.runs_by_game), max(each.runs_by_game)
        if most == 1:
            yield f"No interval is possible for {name}: it has a single run on each game."
        elif fewest < most:
            yield f"The games of {name} have from {fewest} to {most} runs. Each game has the same weight."
        if fewest == 1 < most:
            yield f"The intervals of {name} are too narrow: they take a game with a single run to have no variance."
        if not len(each.curve_points(by_time)):
            yield f"There is no aggregate curve for {name}: one run stopped before all had ended an episode."
    if any(max(each.runs_by_game) > 1 and min(each.runs_by_game) < _FEW_RUNS for each in aggregates):
        yield f"With fewer than {_FEW_RUNS} runs a game, bootstrap intervals tend to be too narrow."


def on_baselines(
    baselines: Baselines, published: Sequence[Published], methods: Sequence[Method], by_time: bool
) -> Iterator[str]:
    for method in filter(lambda method: method.counted, methods):
        near = {point.agent for point in published if method.frames / _NEAR <= point.frames <= method.frames * _NEAR}
        if far := list(dict.fromkeys(point.agent for point in published if point.agent not in near)):
            frames = compact(method.frames)
            yield f"The budgets differ: {method.name} had {frames} frames, and no score of {_listed(far)} is near that."
    if unused := [agent for agent in baselines if agent not in {point.agent for point in published}]:
        yield f"The baselines have no score on any of these games for {_listed(unused)}."
    if published and by_time:
        yield "Published scores have no times, so the curves by time do not show them."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def _some(envs: set[str]) -> str:
    return " and ".join(sorted(envs)) if len(envs) <= 2 else f"{len(envs)} environments"
