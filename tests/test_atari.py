import ale_py
import gymnasium
import numpy as np
import pytest
from helpers import interpreted, train

import async_rl
from async_rl.emulator.reference import Setup, load_ale
from async_rl.environments import compiled, drivers
from learners.env_runner import EnvRunner

gymnasium.register_envs(ale_py)


@pytest.fixture(params=["compiled", "ale"])
def emulator(request):
    return request.param


@pytest.fixture
def untranslated(monkeypatch):
    """Spares compiling a game, where the translation is not what is tested."""
    monkeypatch.setattr(compiled, "program_for", interpreted)


def ram_of(environment):
    driver = environment._driver
    return driver.batch.ram(0) if isinstance(driver, compiled.CompiledDriver) else driver.ale.getRAM()


def atari(env="breakout", **keys):
    return async_rl.make_environment(async_rl.load_config(env=env, **{"envs_per_learner": 1, **keys}))


def random_game(runner, rng):
    """The steps of one whole game."""
    steps = [runner.step(rng.integers(len(runner.environment.action_names), size=1))]
    while not steps[-1].finished:
        steps.append(runner.step(rng.integers(len(runner.environment.action_names), size=1)))
    return steps


@pytest.mark.parametrize("game", ["Breakout", "SpaceInvaders"])
def test_the_papers_preprocessing_agrees_with_gymnasium(game, emulator):
    ours = atari(game, frame_size=84, noop_max=0, press_fire=False, emulator=emulator)
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make(f"{game}NoFrameskip-v4"), noop_max=0)
    assert np.abs(ours.reset(0).astype(int) - theirs.reset(seed=0)[0]).max() <= 1
    total = 0
    for action in np.random.default_rng(1).integers(theirs.action_space.n, size=250):
        outcome, (frame, reward, over, _, _) = ours.step(np.array([action])), theirs.step(action)
        assert (outcome.rewards[0], outcome.done[0]) == (reward, over)
        total += reward
        if over:
            break
        assert np.abs(outcome.frames[0].astype(int) - frame).max() <= 1
    assert total > 0


def test_a_lost_life_ends_the_return_and_not_the_game(emulator):
    steps = random_game(EnvRunner(atari(emulator=emulator), 4), np.random.default_rng(0))
    assert sum(step.terminal[0] for step in steps) == 5
    assert [game.length for step in steps for game in step.finished] == [len(steps)]


def test_life_loss_is_an_option():
    steps = random_game(EnvRunner(atari(life_loss_ends_return=False), 4), np.random.default_rng(0))
    assert [t for t, step in enumerate(steps, 1) if step.terminal[0]] == [len(steps)]


def test_a_reward_can_end_the_return_and_not_the_game(emulator):
    steps = random_game(
        EnvRunner(atari("pong", emulator=emulator, reward_ends_return=True), 4), np.random.default_rng(0)
    )
    assert [step.terminal[0] for step in steps] == [step.rewards[0] != 0 for step in steps]
    assert sum(step.rewards[0] == -1 for step in steps) == 21
    assert not steps[-1].finished[0].truncated


def test_scores_are_raw_totals_over_all_lives(emulator):
    runner, rng = EnvRunner(atari("space_invaders", emulator=emulator), 4), np.random.default_rng(0)
    scores = [random_game(runner, rng)[-1].finished[0].score for _ in range(12)]
    assert all(score % 5 == 0 for score in scores)
    assert np.mean(scores) > 100


@pytest.mark.parametrize("env", ["breakout", "Breakout", "ALE/Breakout-v5", "BreakoutNoFrameskip-v4", "Breakout-v4"])
@pytest.mark.parametrize("skip_frame", [1, 3])
def test_every_spelling_skips_frames_once(env, skip_frame):
    environment = atari(env, skip_frame=skip_frame, noop_max=0, emulator="ale")
    environment.reset(0)
    for _ in range(10):
        environment.step(np.array([0]))
    assert environment._driver.ale.getEpisodeFrameNumber() == 10 * skip_frame


def test_fire_is_pressed_for_each_life_unless_that_is_turned_off(emulator):
    def idle(**keys):
        runner = EnvRunner(atari(max_game_frames=2000, emulator=emulator, **keys), 4)
        while not (finished := runner.step(np.array([0])).finished):
            pass
        return finished[0]

    assert not idle().truncated
    assert idle(press_fire=False)[1:4] == (0, 500, True)


def test_a_frame_cap_below_the_no_ops_still_gives_games(emulator):
    runner = EnvRunner(atari(max_game_frames=8, noop_max=30, emulator=emulator), 4)
    finished = [game for _ in range(10) for game in runner.step(np.array([0])).finished]
    assert [(game.length, game.truncated) for game in finished] == [(2, True)] * 5


def test_no_ops_vary_the_start(emulator):
    environment, real, starts = atari("pong", noop_max=5, emulator=emulator), load_ale(Setup("pong")), set()
    real.reset_game()
    for _ in range(6):
        starts.add(real.getRAM().tobytes())
        real.act(0)
    seen = set()
    for _ in range(40):
        environment.reset(0)
        seen.add(ram_of(environment).tobytes())
    assert seen == starts
    assert len(seen) == 6


@pytest.mark.parametrize("game", ["qbert", "chopper_command"])
def test_every_episode_starts_from_a_real_reset(game, emulator, untranslated):
    """A saved start gave Q*bert 25 points too many, and lost what Chopper Command keeps from its last episode."""
    environment = atari(game, noop_max=0, press_fire=False, emulator=emulator)
    real, rng = load_ale(Setup(game)), np.random.default_rng(0)
    actions, total = real.getMinimalActionSet(), 0
    for steps in (150, 60, 100):
        environment.reset(0)
        environment.clone_state(0)  # recording must not disturb it either
        real.reset_game()
        for action in rng.integers(len(actions), size=steps):
            reward = environment.step(np.array([action])).rewards[0]
            assert reward == sum(real.act(actions[action]) for _ in range(4))
            assert np.array_equal(ram_of(environment), real.getRAM())
            total += reward
    assert total > 0


def test_a_score_goes_on_past_a_million(emulator, untranslated):
    runner, rng = EnvRunner(atari("up_n_down", emulator=emulator), 4), np.random.default_rng(0)
    driver = runner.environment._driver
    if emulator == "compiled":
        driver.batch.consoles[0].board.tia.collisions.watched = -1  # or a replay would undo the next lines
        driver.batch.ram(0)[:3] = 0x99, 0x99, 0x90
    else:
        for index, digits in enumerate((0x99, 0x99, 0x90)):
            driver.ale.setRAM(index, digits)
    steps = random_game(runner, rng)
    assert min(step.rewards[0] for step in steps) == 0
    assert 1_000_000 < steps[-1].finished[0].score < 1_010_000


@pytest.mark.parametrize("flavour", [{"mode": 12}, {"difficulty": 1}])
def test_a_mode_or_a_difficulty_is_that_of_gymnasium(flavour, emulator):
    def frames(environment):
        environment.reset(0)
        return [environment.step(np.array([action])).frames[0].astype(int) for action in actions]

    actions, keys = [1, 2, 2, 3] * 8, {"frame_size": 84, "noop_max": 0, "press_fire": False, "emulator": emulator}
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("BreakoutNoFrameskip-v4", **flavour), noop_max=0)
    theirs.reset(seed=0)
    expected = np.array([theirs.step(action)[0] for action in actions])
    assert np.abs(frames(atari(**flavour, **keys)) - expected).max() <= 1
    assert np.abs(frames(atari(**keys)) - expected).max() > 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mode": 1}, "mode: breakout has 0, 4, 8, .*, 44, and not 1"),
        ({"difficulty": 2}, "difficulty: breakout has 0, 1, and not 2"),
        ({"mode": "hard"}, "mode: "),
    ],
)
def test_a_wrong_mode_or_difficulty_is_named_before_any_start(keys, message):
    with pytest.raises(async_rl.BadInput, match=f"^{message}"):
        async_rl.load_config(env="breakout", **keys)


def test_both_emulators_give_the_same_frames_and_pictures_with_sticky_actions():
    keys = {"envs_per_learner": 2, "sticky_actions": 0.25, "crop_rows": (30, 195), "frame_size": (53, 40)}
    both = [EnvRunner(atari(emulator=emulator, **keys), 4) for emulator in ("compiled", "ale")]
    finished = []
    for t, actions in enumerate(np.random.default_rng(0).integers(4, size=(500, 2))):
        ours, theirs = (runner.step(actions) for runner in both)
        assert np.array_equal(*(runner.frame_buffer.get_buffer() for runner in both))
        assert (ours.finished, ours.terminal.tolist()) == (theirs.finished, theirs.terminal.tolist())
        finished += ours.finished
        if t % 50 == 0:
            assert np.array_equal(*(runner.environment.render(1) for runner in both))
    assert len(finished) >= 2


def test_sticky_actions_make_the_same_play_differ(emulator):
    def endings(sticky_actions):
        environment = atari("pong", envs_per_learner=3, noop_max=0, sticky_actions=sticky_actions, emulator=emulator)
        runner, trails = EnvRunner(environment, 60), set()
        for action in np.random.default_rng(0).integers(6, size=60):
            runner.step(np.full(3, action))
        trails.update(state.tobytes() for state in runner.frame_buffer.get_buffer())
        return len(trails)

    assert (endings(0), endings(0.25)) == (1, 3)


def test_the_action_set_is_the_games_own_unless_asked(emulator):
    assert atari(emulator=emulator).action_names == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    assert len(atari(full_action_space=True, emulator=emulator).action_names) == 18


def test_an_action_out_of_range_is_an_error(emulator):
    environment = atari(press_fire=False, emulator=emulator)
    environment.reset(0)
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
    monkeypatch.setattr(drivers, "load_ale", lambda *arguments: ShortGame(load_ale(*arguments)))
    environment = atari(noop_max=30, skip_frame=2, emulator="ale")
    runner, rng = EnvRunner(environment, 4), np.random.default_rng(0)
    endings = set()
    for _ in range(30):
        assert not environment._driver.ale.game_over()
        steps = random_game(runner, rng)
        endings.add(tuple(bool(step.terminal[0]) for step in steps[-2:]))
    assert endings == {(True, True), (True,)}


def test_a_choice_of_actions_plays_as_those_actions_do(emulator):
    whole, part = (atari(emulator=emulator, noop_max=0, **keys) for keys in ({}, {"actions": ["left", " Right"]}))
    assert part.action_names == ["LEFT", "RIGHT"]
    whole.reset(0), part.reset(0)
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


def test_a_mode_that_ale_py_cannot_play_is_refused():
    with pytest.raises(async_rl.BadInput, match="mode 3 of demon_attack to be over as soon as it starts"):
        async_rl.load_config(env="demon_attack", mode=3)


def test_both_emulators_give_the_same_colours_which_are_ale_pys():
    keys = {"grayscale": False, "frame_size": [210, 160], "skip_frame": 1}
    both = [EnvRunner(atari("breakout", emulator=emulator, **keys), 1) for emulator in ("ale", "compiled")]
    for action in np.random.default_rng(0).integers(4, size=(60, 1)):
        for runner in both:
            runner.step(action)
            assert np.array_equal(
                runner.frame_buffer.get_buffer()[0, 0].transpose(1, 2, 0), both[0].environment.render(0)
            )
