import ale_py
import gymnasium
import numpy as np
import pytest
from helpers import train

import async_rl
from async_rl.environments import drivers
from learners.games import Games

gymnasium.register_envs(ale_py)


def atari(env="breakout", **keys):
    return async_rl.make_environment(async_rl.load_config(env=env, **{"envs_per_learner": 1, **keys}))


def random_game(games, rng):
    """The steps of one whole game."""
    steps = [games.step(rng.integers(len(games.environment.action_names), size=1))]
    while not steps[-1].finished:
        steps.append(games.step(rng.integers(len(games.environment.action_names), size=1)))
    return steps


@pytest.mark.parametrize("game", ["Breakout", "SpaceInvaders"])
def test_the_papers_preprocessing_agrees_with_gymnasium(game, backend):
    ours = atari(game, frame_size=84, noop_max=0, press_fire=False, backend=backend)
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make(f"{game}NoFrameskip-v4"), noop_max=0)
    assert np.abs(ours.restart(0).astype(int) - theirs.reset(seed=0)[0]).max() <= 1
    total = 0
    for action in np.random.default_rng(1).integers(theirs.action_space.n, size=250):
        outcome, (frame, reward, over, _, _) = ours.step(np.array([action])), theirs.step(action)
        assert (outcome.rewards[0], outcome.game_over[0]) == (reward, over)
        total += reward
        if over:
            break
        assert np.abs(outcome.frames[0].astype(int) - frame).max() <= 1
    assert total > 0


def test_a_lost_life_ends_the_return_and_not_the_game(backend):
    steps = random_game(Games(atari(backend=backend), 4), np.random.default_rng(0))
    assert sum(step.terminal[0] for step in steps) == 5
    assert [game.length for step in steps for game in step.finished] == [len(steps)]


def test_life_loss_is_an_option():
    steps = random_game(Games(atari(life_loss_ends_return=False), 4), np.random.default_rng(0))
    assert [t for t, step in enumerate(steps, 1) if step.terminal[0]] == [len(steps)]


def test_a_reward_can_end_the_return_and_not_the_game(backend):
    steps = random_game(Games(atari("pong", backend=backend, reward_ends_return=True), 4), np.random.default_rng(0))
    assert [step.terminal[0] for step in steps] == [step.rewards[0] != 0 for step in steps]
    assert sum(step.rewards[0] == -1 for step in steps) == 21
    assert not steps[-1].finished[0].truncated


def test_scores_are_raw_totals_over_all_lives(backend):
    games, rng = Games(atari("space_invaders", backend=backend), 4), np.random.default_rng(0)
    scores = [random_game(games, rng)[-1].finished[0].score for _ in range(12)]
    assert all(score % 5 == 0 for score in scores)
    assert np.mean(scores) > 100


@pytest.mark.parametrize("env", ["breakout", "Breakout", "ALE/Breakout-v5", "BreakoutNoFrameskip-v4", "Breakout-v4"])
@pytest.mark.parametrize("skip_frame", [1, 3])
def test_every_spelling_skips_frames_once(env, skip_frame):
    environment = atari(env, skip_frame=skip_frame, noop_max=0)
    environment.restart(0)
    for _ in range(10):
        environment.step(np.array([0]))
    assert environment._driver.console(0).getEpisodeFrameNumber() == 10 * skip_frame


def test_fire_is_pressed_for_each_life_unless_that_is_turned_off(backend):
    def idle(**keys):
        games = Games(atari(max_game_frames=2000, backend=backend, **keys), 4)
        while not (finished := games.step(np.array([0])).finished):
            pass
        return finished[0]

    assert not idle().truncated
    assert idle(press_fire=False)[1:] == (0, 500, True)


def test_a_frame_cap_below_the_no_ops_still_gives_games(backend):
    games = Games(atari(max_game_frames=8, noop_max=30, backend=backend), 4)
    finished = [game for _ in range(10) for game in games.step(np.array([0])).finished]
    assert [(game.length, game.truncated) for game in finished] == [(2, True)] * 5


def test_no_ops_vary_the_start_and_a_saved_start_equals_a_real_one():
    environment, real = atari("pong", noop_max=5), drivers.load_console("pong", 0, 0)
    console, seen = environment._driver.console(0), set()
    for _ in range(40):
        environment.restart(0)
        seen.add(noops := console.getEpisodeFrameNumber())
        real.reset_game()
        for _ in range(noops):
            real.act(0)
        for action in [3, 3, 4, 1] * 10:
            assert console.act(action) == real.act(action)
        assert np.array_equal(console.getRAM(), real.getRAM())
        assert np.array_equal(console.getScreen(), real.getScreen())
    assert seen == set(range(6))


def test_sticky_actions_make_the_same_play_differ(backend):
    def endings(sticky_actions):
        environment = atari("pong", envs_per_learner=3, noop_max=0, sticky_actions=sticky_actions, backend=backend)
        games, trails = Games(environment, 60), set()
        for action in np.random.default_rng(0).integers(6, size=60):
            games.step(np.full(3, action))
        trails.update(state.tobytes() for state in games.frame_buffer.get_buffer())
        return len(trails)

    assert (endings(0), endings(0.25)) == (1, 3)


def test_the_action_set_is_the_games_own_unless_asked(backend):
    assert atari(backend=backend).action_names == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    assert len(atari(full_action_space=True, backend=backend).action_names) == 18


def test_an_action_out_of_range_is_an_error(backend):
    environment = atari(press_fire=False, backend=backend)
    environment.restart(0)
    with pytest.raises(IndexError):
        environment.step(np.array([4]))


class ShortGame:
    """A console that loses a life at frame 8, and is over at frame 10."""

    def __init__(self, console):
        self._console = console

    def __getattr__(self, name):
        return getattr(self._console, name)

    def lives(self):
        return 2 - (self.getEpisodeFrameNumber() >= 8)

    def game_over(self):
        return self.getEpisodeFrameNumber() >= 10


def test_a_game_may_end_during_its_no_ops_or_right_after_a_lost_life(monkeypatch):
    load = drivers.load_console
    monkeypatch.setattr(drivers, "load_console", lambda *arguments: ShortGame(load(*arguments)))
    environment = atari(noop_max=30, skip_frame=2)
    games, rng = Games(environment, 4), np.random.default_rng(0)
    endings = set()
    for _ in range(30):
        assert not environment._driver.console(0).game_over()
        steps = random_game(games, rng)
        endings.add(tuple(bool(step.terminal[0]) for step in steps[-2:]))
    assert endings == {(True, True), (True,)}


def test_a_choice_of_actions_plays_as_those_actions_do(backend):
    whole, part = (atari(backend=backend, noop_max=0, **keys) for keys in ({}, {"actions": ["left", " Right"]}))
    assert part.action_names == ["LEFT", "RIGHT"]
    whole.restart(0), part.restart(0)
    for action in np.random.default_rng(0).integers(2, size=60):  # FIRE still starts each life
        same = whole.action_names.index(part.action_names[action])
        assert (part.step(np.array([action])).frames == whole.step(np.array([same])).frames).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (["UP"], "UP is not among the names of breakout's actions, NOOP, FIRE, RIGHT, LEFT; set full_action_space"),
        (["no-op"], "did you mean NOOP"),
        (["0", "2"], "0 is not among the names"),
        (["fire", "FIRE"], "twice"),
        ([], "should be a list"),
    ],
)
def test_a_wrong_choice_of_actions_is_named_before_any_start(actions, message):
    with pytest.raises(async_rl.BadInput, match=f"^actions: .*{message}"):
        async_rl.load_config(env="breakout", actions=actions)


def test_the_full_action_space_widens_the_choice():
    assert atari(full_action_space=True, actions=["UP", "FIRE"]).game_actions.tolist() == [2, 1]


def test_an_agent_with_a_choice_of_actions_gives_the_games_own_numbers():
    train("pong", actions=["LEFTFIRE", "FIRE"], envs_per_learner=1, total_steps=8)
    agent = async_rl.load("run")
    assert {agent.act(np.zeros((210, 160, 3), np.uint8)) for _ in range(40)} == {5, 1}
    with pytest.raises(async_rl.BadInput, match=r"actions: .* with \[LEFTFIRE, FIRE\], and does not fit nothing"):
        async_rl.resume("run", actions=None)
