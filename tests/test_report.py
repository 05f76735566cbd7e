import csv
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import async_rl
from async_rl.config.resolve import load_config
from async_rl.errors import BadInput
from async_rl.evaluation.statistics import ATARI_5, atari_57, interquartile_mean
from async_rl.reporting import report as reporting
from async_rl.reporting.estimates import Bootstrap
from async_rl.reporting.markup import latex_text, markdown_text
from async_rl.reporting.methods import Aggregate, methods_of
from async_rl.reporting.report import report
from async_rl.reporting.results import score_runs
from async_rl.storage.run_folder import RunFolder, run_folders
from async_rl.visualization.curves import Run, grouped
from benchmarks.rliable_check import example_scores

OUT, RENDERED = Path("out"), reporting.rendered


@pytest.fixture(autouse=True)
def without_rendering(monkeypatch):
    """Figures are still built. Laying them out takes most of a report's time, so one test does that."""
    monkeypatch.setattr(reporting, "rendered", lambda *_: b"")


@cache
def config_for(env):
    return load_config(env=env, num_learners=1)


def make_run(env, level, status="finished", name=None, **keys):
    """A run in the folder `sweep`. A single level is that of all its episodes. Atari's are human-normalised."""
    folder = RunFolder(f"sweep/{len(list(Path().glob('sweep/*')))}")
    folder.path.mkdir(parents=True)
    is_atari = env in atari_57()
    folder.write_config(config_for("pong" if is_atari else env).model_copy(update={"env": env, **keys}))
    random, human = atari_57().get(env, (0, 1))
    scores = random + (human - random) * (np.full(20, level) if np.isscalar(level) else np.array(level))
    lines = [f"{100 * number},{number},0,{score},100,,\n" for number, score in enumerate(scores, 1)]
    folder.episodes.write_text("step,seconds,learner,score,length,epsilon,floor\n" + "".join(lines))
    if status:
        folder.write_summary({"status": status, "steps": 100 * len(scores), "seconds": len(scores)})
    if name:
        (folder.path / "config_name.txt").write_text(f"{name}\n", encoding="utf-8")
    return folder.path


def written(name="scores.csv"):
    return list(csv.DictReader((OUT / name).read_text(encoding="utf-8").splitlines()))


def text_of_report(**options):
    report(["sweep"], OUT, **options)
    return (OUT / "report.md").read_text(encoding="utf-8")


def labels():
    return {label: len(runs) for label, runs in grouped([Run(path) for path in run_folders(["sweep"])]).items()}


def test_estimates_and_intervals_are_rliables():
    from_rliable = {  # 1.2.0, by benchmarks/rliable_check.py
        "Median": (0.613600, 0.556200, 0.754600),
        "IQM": (0.669049, 0.617684, 0.723675),
        "Mean": (1.260407, 1.121072, 1.426851),
        "Optimality gap": (0.403007, 0.384016, 0.421962),
        "above 1": (0.329825, 0.298246, 0.361404),
    }
    bootstrap, scores = Bootstrap([5] * 57), example_scores(5, 57).T.ravel()
    ours = bootstrap.aggregates(scores) | {"above 1": bootstrap.fraction_above(scores, 1)}
    for name, (value, low, high) in from_rliable.items():
        assert ours[name].value == pytest.approx(value, abs=1e-6)
        assert ours[name].interval == pytest.approx((low, high), abs=0.06 * (high - low))


@pytest.mark.parametrize("games", range(1, 9))
def test_the_interquartile_mean_is_the_one_that_ranks_sweeps(games):
    scores = example_scores(1, games).ravel()
    assert Bootstrap([1] * games).interquartile_mean(scores) == (pytest.approx(interquartile_mean(scores)), None)


def test_a_game_with_more_runs_has_no_more_weight():
    estimates = Bootstrap([6, 2]).aggregates(np.array([0.0] * 6 + [2.0] * 2))
    assert [each.value for each in estimates.values()] == pytest.approx([1, 1, 1, 0.5])


@pytest.mark.parametrize(("episodes", "used"), [(1, 1), (25, 3), (2000, 100)])
def test_a_score_is_the_mean_of_the_last_episodes(episodes, used):
    (result,) = score_runs([Run(make_run("CartPole-v1", range(episodes)))], None, "training")
    assert (result.episodes, result.score) == (used, np.mean(range(episodes)[-used:]))


@pytest.mark.parametrize(("by_time", "ends"), [(False, [400, 8000]), (True, [1, 20])])
def test_a_curve_runs_from_the_first_episode_to_the_tables_score(by_time, ends):
    runs = [Run(make_run("pong", np.arange(20) * slope, seed=slope)) for slope in (1, 3)]
    aggregate = Aggregate(*methods_of(score_runs(runs, None, "training")), ["pong"])
    points = aggregate.curve_points(by_time)
    assert points[[0, -1]].tolist() == ends
    first, *_, last = aggregate.curves(points, by_time)["IQM"]
    assert (first.value, last.value, aggregate.estimates["IQM"].value) == pytest.approx((0, 37, 37))


def test_two_methods_on_atari_5(monkeypatch):
    monkeypatch.setattr(reporting, "rendered", RENDERED)
    for level, game in enumerate(ATARI_5):
        for seed in (0, 1):
            make_run(game, level + seed, name="_$x^$", seed=seed)
            make_run(game, 0.5, name="=b|c", seed=seed)
    text = text_of_report()
    assert r"| \_\$x^\$ | 2.500 (2.000, 3.000) | 2.500 (" in text
    assert r"| =b\|c | 0.500 (0.500, 0.500) |" in text
    assert "None is the weighted estimate" in text
    assert "No checkpoint was evaluated" in text
    assert {row["method"] for row in written()} == {"_$x^$", "'=b|c"}
    assert r"\_\$x\textasciicircum{}\$ & 2.500" in (OUT / "tables.tex").read_text(encoding="utf-8")
    files = set(re.findall(r"\]\((.*?)\)", text))
    assert files == set(reporting._FILES) - {"report.md"}
    assert all((OUT / name).stat().st_size for name in files)


def test_markup_stays_text():
    assert markdown_text("a_b _c_ <i>\n[x](y) *&") == r"a_b \_c\_ \<i\> \[x\](y) \*\&"
    assert latex_text("[5%] \\input{a}\n--") == r"{[}5\%] \textbackslash{}input\{a\} -{}-"


def test_runs_without_a_full_score_are_left_out_and_listed():
    make_run("pong", 1)
    for seed, (level, status) in enumerate([(9, "failed"), (9, "interrupted"), (9, None), ([], "finished")], 1):
        make_run("pong", level, status, seed=seed)
    make_run("pong", np.nan, seed=5)
    Path("sweep/unstarted").mkdir()
    Path("sweep/unstarted/.lock").touch()
    text = text_of_report()
    assert "| a3c | 1.000 | 1.000 | 1.000 | 0.000 |" in text
    assert [bool(row["score"]) for row in written()] == [True] + [False] * 5
    for words in (
        "failed at",
        "interrupted at",
        "killed at",
        "no episode",
        "not finite",
        "never started",
        "No interval",
    ):
        assert words in text


def test_while_no_run_has_finished_the_report_is_provisional():
    make_run("pong", [], None)
    with pytest.raises(BadInput, match="no run has a score"):
        text_of_report()
    make_run("pong", 1, None, seed=1)
    assert "provisional" in text_of_report()


def test_methods_are_aggregated_on_the_games_that_all_have():
    for seed, (game, level, name) in enumerate([("pong", 1, "a"), ("pong", 1, "b"), ("qbert", 9, "a")]):
        make_run(game, level, name=name, seed=seed)
    make_run("CartPole-v1", 500, name="a")
    text = text_of_report()
    assert [float(row["estimate"]) for row in written("aggregates.csv") if row["statistic"] == "Mean"] == [1, 1]
    assert "leave out qbert" in text
    assert "No score for b on qbert, CartPole-v1" in text
    assert "| CartPole-v1 | - | - | 500.0 (1) | - |" in text


def test_unequal_and_repeated_seeds_are_stated():
    for game in ("pong", "pong", "qbert"):
        make_run(game, 1)
    text = text_of_report()
    assert "from 1 to 2 runs" in text
    assert "seed 0 on pong" in text


def test_a_key_that_is_set_by_game_splits_no_method_and_is_stated():
    make_run("pong", 1, learning_rate=0.1, noop_max=1)
    make_run("pong", 1, learning_rate=0.2, noop_max=2)
    make_run("qbert", 1, learning_rate=0.1, noop_max=3)
    make_run("qbert", 1, learning_rate=0.2, noop_max=4)
    assert labels() == {"learning_rate=0.1": 2, "learning_rate=0.2": 2}
    assert "noop_max (1 on pong, 3 on qbert)" in text_of_report()


def test_runs_that_really_differ_are_other_methods():
    make_run("CartPole-v1", 1)
    make_run("CartPole-v1", 1, env_kwargs={"a": 1})
    assert labels() == {"env_kwargs.a=unset": 1, "env_kwargs.a=1": 1}
    shutil.rmtree("sweep")
    make_run("pong", 1)
    make_run("pong", 1, max_seconds=60)
    make_run("qbert", 1, algorithm="appo")
    text_of_report()
    assert len({row["method"] for row in written()}) == 3


def test_a_count_of_learners_stands_only_for_the_keys_that_follow_from_it():
    make_run("pong", 1, num_learners=2)
    make_run("pong", 1, num_learners=16, envs_per_learner=4, learning_rate=0.1)
    assert [*labels()] == ["num_learners=2", "num_learners=16"]
    make_run("pong", 1, num_learners=4, discount=0.5)
    assert [*labels()] == [
        f"num_learners={count}, discount={each}" for count, each in [(2, 0.99), (16, 0.99), (4, 0.5)]
    ]
    shutil.rmtree("sweep")
    make_run("pong", 1, num_learners=2, learning_rate=0.1)
    make_run("pong", 1, num_learners=2, learning_rate=0.2)
    make_run("pong", 1, num_learners=4, learning_rate=0.2)
    assert [*labels()][1:] == ["num_learners=2, learning_rate=0.2", "num_learners=4, learning_rate=0.2"]


def test_a_config_name_stands_for_the_keys_that_follow_from_it():
    make_run("pong", 1, name="fast/atari", discount=0.5, learning_rate=0.1)
    make_run("pong", 1, name="fast/atari", discount=0.5, learning_rate=0.2)
    assert labels() == {"learning_rate=0.1": 1, "learning_rate=0.2": 1}
    make_run("pong", 1, name="a3c", discount=0.6)
    make_run("pong", 1)
    assert [*labels()] == [*(f"fast/atari, learning_rate={rate}" for rate in (0.1, 0.2)), "a3c", "a3c (no config name)"]


def test_a_run_counts_once_however_it_is_named():
    runs = [make_run("pong", 1, seed=seed) for seed in range(11)]
    assert run_folders(["sweep", runs[0].resolve(), ".", "pong"]) == [*runs, Path("pong")]


def test_the_last_checkpoint_is_evaluated_on_request(matching_run):
    for name in ("whole", "without"):
        shutil.copytree(matching_run, f"sweep/{name}")
    Path("sweep/whole/checkpoints/best.pt").write_bytes(b"a decoy")
    Path("sweep/without/checkpoints/latest.pt").unlink()
    assert "3 evaluation episodes of its last checkpoint" in text_of_report(episodes=3)
    whole, without = written()
    assert float(whole["score"]) == async_rl.load("sweep/whole/checkpoints/latest.pt").evaluate(3)["mean"]
    assert "cannot be evaluated" in without["left_out"]


@pytest.mark.parametrize("by_time", [False, True])
def test_baselines_are_compared_on_the_games_that_both_have(by_time):
    make_run("pong", 0.5)
    make_run("qbert", 9)
    lines = ["score,frames,game,agent", "14.6,1e4,ALE/Pong-v5,<b>", "-20.7,1000,Pong,<b>", ",,,", "1,1,Alien,other"]
    Path("b.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    text = text_of_report(baselines=Path("b.csv"), by_time=by_time)
    assert r"| \<b\> | 10k | 1 of 2 | 1.000 | 0.500 |" in text
    assert "no score on any of these games for other" in text
    assert "budgets differ" not in text
    Path("b.csv").write_text("game,agent,frames,score\npong,far,2e6,1\n")
    assert "a3c had 8k frames, and no score of far" in text_of_report(baselines=Path("b.csv"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("game;agent;frames;score\n", "with commas"),
        ("game,agent,score\n", "no column frames"),
        ("{}", "only a header"),
        ("{}pong,a,10M,1\n", "line 2: frames should be a number"),
        ("{}pong,a,1,nan\n", "line 2: score should be a number"),
        ("{}pong,a,1\n", "line 2: score is empty"),
        ("{}pong,a,1,1,500\n", "line 2: it has more cells"),
        ("{}pong,a,1,1\nPong,a,1,2\n", "line 3: a has a second score on pong"),
    ],
)
def test_a_bad_file_of_baselines_is_named(content, message):
    Path("b.csv").write_text(content.format("game,agent,frames,score\n"))
    with pytest.raises(BadInput, match=message):
        text_of_report(baselines=Path("b.csv"))


def test_bad_options_are_refused_before_anything_is_written():
    run = make_run("pong", 1)
    for out, options, message in [
        (run, {}, "run's own files"),
        (run / "checkpoints", {}, "run's own files"),
        (run / "config.yaml", {}, "is a file"),
        (OUT, {"baselines": OUT / "scores.csv"}, "would overwrite"),
        (OUT, {"baselines": Path("gone.csv")}, "is no file"),
        (OUT, {"protocol": "sticky"}, "needs --episodes"),
        (OUT, {"episodes": 0}, "at least 1"),
    ]:
        with pytest.raises(BadInput, match=message):
            report([run], out, **options)
    assert not OUT.exists()


def test_a_new_report_leaves_nothing_of_the_old_one():
    report([make_run("pong", 1)], OUT)
    report([make_run("CartPole-v1", 1)], OUT)
    assert {path.stem for path in OUT.iterdir()} == {"report", "scores", "tables", "by_game"}
