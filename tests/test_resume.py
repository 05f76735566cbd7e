import shutil
from pathlib import Path

import pytest
import torch
from helpers import checkpoint, rows, same_tensors, summary, toy, train

import async_rl
from async_rl import BadInput, plugins

Q = {"algorithm": "n_step_q", "epsilon_annealing_steps": 8001, "target_update_steps": 500}


def resume(run="run", **keys):
    return async_rl.resume(run, quiet=True, **keys)


def test_with_nothing_left_to_do_everything_stays_as_it_was():
    train(toy("Matching"), total_steps=2000, **Q)
    before, games = checkpoint(), rows()
    resume()
    after = checkpoint()
    for part in ("weights", "means", "squares", "target"):
        assert same_tensors(before["network"].pop(part), after["network"].pop(part))
    assert before["network"] == after["network"]
    assert before["progress"] | {"seconds": 0} == after["progress"] | {"seconds": 0}
    assert rows() == games


@pytest.mark.parametrize("keys", [{}, {"backend": "process", "num_learners": 2}])
def test_counter_schedules_and_logs_go_on(keys):
    first = train(toy("Matching"), total_steps=4000, **Q)
    before, games = checkpoint(), rows()
    second = resume(total_steps=5000, **keys)
    assert 5000 <= second["steps"] < 5500
    assert second["seconds"] > first["seconds"]
    assert second["best_score"] >= first["best_score"]
    assert rows()[: len(games)] == games
    steps = [int(row["step"]) for row in rows()]
    assert steps == sorted(steps)
    assert all(float(row["epsilon"]) <= 0.75 for row in rows()[len(games) :])
    after = checkpoint()
    assert after["network"]["pushes"] > before["network"]["pushes"]
    assert after["network"]["last_target_sync"] >= 4500
    assert after["progress"]["learners"][0]["floors"] == before["progress"]["learners"][0]["floors"]


def test_a_larger_budget_gives_the_rate_that_it_would_have_had_from_the_start(capsys):
    train(toy("Matching"), total_steps=1000, learning_rate=0.001, envs_per_learner=10, async_update_step=5)
    async_rl.resume("run", total_steps=4000)
    assert "from step 1,000, at a learning rate of 0.00075" in capsys.readouterr().out


def test_games_after_the_checkpoint_are_set_aside_and_not_lost():
    train(toy("Matching"), total_steps=1000)
    shutil.copy("run/checkpoints/latest.pt", "early.pt")
    early = rows()
    resume(total_steps=2000)
    late = rows()[len(early) :]
    shutil.copy("early.pt", "run/checkpoints/latest.pt")
    with Path("run/episodes.csv").open("a") as log:
        log.write("20")  # a torn row
    resume()
    assert rows() == early
    assert rows(name="episodes_abandoned.csv")[:-1] == late


def test_any_checkpoint_but_the_latest_goes_on_in_a_new_folder(matching_run):
    before = summary(matching_run)
    result = resume(matching_run / "checkpoints/best.pt", total_steps=7000)
    assert Path(result["run_dir"]).parent == Path("runs").resolve()
    assert int(rows(result["run_dir"])[0]["step"]) >= checkpoint(matching_run, "best")["progress"]["steps"] > 0
    assert summary(matching_run) == before


def test_a_moved_folder_goes_on_where_it_is():
    train(toy("Matching"), total_steps=500)
    Path("run").rename("moved, é")
    assert resume("moved, é", total_steps=1000)["run_dir"] == str(Path("moved, é").resolve())
    assert not Path("run").exists()


@pytest.mark.parametrize("keys", [{"env": "pong"}, {"full_action_space": True}, {"algorithm": "n_step_q"}])
def test_a_checkpoint_refuses_another_game_or_action_set(breakout_run, keys):
    for use in (resume, async_rl.load):
        with pytest.raises(BadInput, match=f"{next(iter(keys))}: the checkpoint was trained with"):
            use(breakout_run, **keys)


def test_a_checkpoint_refuses_an_environment_whose_actions_have_changed():
    source = Path(toy("Matching").rpartition(":")[0]).read_text()
    Path("mine.py").write_text(source)
    train("mine.py:Matching", total_steps=100)
    plugins.load("mine.py:Matching").action_space = plugins.load(toy("MatchingFromThree")).action_space
    with pytest.raises(BadInput, match=r"actions are 0 1, but those of .* are -1 0 1"):
        resume()


@pytest.mark.parametrize(("env", "same_head"), [("Matching", True), ("MatchingFromThree", False)])
def test_a_warm_start_takes_the_weights_and_a_head_that_fits(matching_run, env, same_head):
    train(toy(env), warm_start=matching_run, total_steps=1, learning_rate=1e-30)
    theirs, ours = checkpoint(matching_run, "best")["network"]["weights"], checkpoint()["network"]["weights"]
    copied = {name for name in ours if ours[name].shape == theirs[name].shape and ours[name].allclose(theirs[name])}
    assert copied == {name for name in ours if same_head or name.startswith("torso.")}


def test_a_warm_start_says_what_it_took_and_what_it_left(capsys):
    train(toy("Matching"), algorithm="n_step_q", total_steps=1)
    async_rl.train(env=toy("Matching"), algorithm="n_step_q", dueling=True, total_steps=1, warm_start="run")
    assert "Took the torso from run, and left the head: the runs differ in dueling" in capsys.readouterr().out


def test_a_warm_start_names_the_keys_that_do_not_fit(matching_run):
    with pytest.raises(BadInput, match=r"warm_start: .*differ in phi_length"):
        train(toy("Matching"), warm_start=matching_run, phi_length=3)


def test_new_floors_are_drawn_anew_so_that_games_still_count():
    train(toy("Matching"), total_steps=1000, **Q)
    games = len(rows())
    resume(total_steps=2000, epsilon_annealing_choices=[0.05, 0.001, 0.2])
    assert {float(row["floor"]) for row in rows()[games:]} == {0.05, 0.001, 0.2}


@pytest.mark.parametrize("keys", [{"total_steps": 100}, {"max_seconds": 1e-6}])
def test_a_budget_that_is_spent_already_is_refused_and_changes_nothing(matching_run, keys):
    before = (matching_run / "config.yaml").read_text()
    with pytest.raises(BadInput, match=f"{next(iter(keys))}: counts from the run's first start"):
        resume(matching_run, **keys)
    assert (matching_run / "config.yaml").read_text() == before


def test_a_plug_in_that_has_moved_can_be_named_again():
    Path("old").mkdir()
    shutil.copy(toy("Matching").rpartition(":")[0], "old/mine.py")
    train("old/mine.py:Matching", total_steps=100)
    Path("old").rename("new")
    assert resume(env="new/mine.py:Matching", total_steps=1000, num_learners=2)["steps"] >= 1000
    with pytest.raises(BadInput, match="does not fit"):
        resume(env="new/mine.py:Chain")


def test_a_run_whose_checkpoints_are_a_link_goes_on_in_place():
    train(toy("Matching"), total_steps=100)
    Path("run/checkpoints").symlink_to(Path("run/checkpoints").rename("elsewhere").resolve())
    assert resume(total_steps=500)["run_dir"] == str(Path("run").resolve())


def test_the_config_in_a_copied_folder_starts_a_run_in_a_new_one(matching_run):
    assert async_rl.load_config(shutil.copytree(matching_run, Path("copy")) / "config.yaml").run_dir is None


def test_an_id_with_a_version_brings_its_sticky_actions_unless_they_are_given(breakout_run):
    ids = [{"env": "ALE/Breakout-v5"}, {"env": "ALE/Breakout-v5", "sticky_actions": 0.1}, {"env": "Breakout"}]
    assert [async_rl.load(breakout_run, **keys).config.sticky_actions for keys in ids] == [0.25, 0.1, 0]


def test_a_layer_that_is_used_twice_is_saved_as_trained():
    Path("twice.py").write_text("""
from torch import nn
class Twice(nn.Sequential):
    def __init__(self, shape):
        super().__init__(nn.Flatten(), *[nn.Linear(2, 2)] * 2)
""")
    train(toy("Matching"), network="twice.py:Twice", total_steps=1000)
    weights = checkpoint()["network"]["weights"]
    assert weights["torso.1.weight"].equal(weights["torso.2.weight"])


def test_a_checkpoint_from_a_gpu_plays_and_resumes_without_one(matching_run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    contents = checkpoint(matching_run)
    contents["config"]["device"] = "cuda"
    torch.save(contents, "gpu.pt")
    assert async_rl.load("gpu.pt").evaluate(2)["mean"] > 5
    with pytest.raises(async_rl.BadInput, match=r"device: is cuda, but torch .*; use device=cpu"):
        async_rl.resume("gpu.pt", total_steps=7000)
    assert async_rl.resume("gpu.pt", total_steps=7000, device="auto", quiet=True)["status"] == "finished"
