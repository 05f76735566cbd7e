"""Each game's rules against ale-py's, and scores that roll over.

Play reaches few states, so ale-py is given a stub ROM under the game's name, by which it picks its rules. The stub
leaves RAM alone unless a control is touched, so both sides can be asked to judge any RAM at all.
"""

import dis
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
from ale_py import Action, ALEInterface, LoggerMode, roms

from async_rl.emulator.games.catalogue import GAMES
from async_rl.emulator.games.rules import Tally
from async_rl.environments.names import atari_games
from async_rl.environments.rollover import MODULI, without_rollover

CLOCK = 0xFC  # no game's rules read it
STUB = bytes.fromhex(
    "a002 a27f bd00f2 9580 ca 10f8"  # copy RAM's first contents from $F200
    "98 aa ad8202 2902 a8 f004 e000 f00b"  # if select has just been let go,
    "ad8002 c9ff d004 240c 3007"  # or a stick or a button is held,
    "a27f f680 ca 10fb"  # add one to every byte of RAM, so that any menu comes round to any mode
    "e6fc"  # count the frame
    "a27f b580 9d00f0 ca 10f8"  # mirror RAM in the cartridge
    "a902 8500 8502 8502 a900 8500 4c0cf1"  # end the frame
)


class StubPanel:
    """A twin of the stub ROM, on which a game's start-up runs."""

    def __init__(self, game, contents, mode):
        self.game, self.contents = game, np.array(list(contents), np.uint8)
        self.tally, self.rng = Tally(mode=mode), np.random.RandomState(1)
        self.ram = self.contents.tobytes() * 2

    def frame(self, touched=False, unjudged_before=0):
        self.contents += touched
        self.contents[CLOCK - 0x80] = (int(self.contents[CLOCK - 0x80]) + unjudged_before + 1) % 256
        self.ram = self.contents.tobytes() * 2
        self.game.judge(self.ram, self.tally)

    def press_select(self, frames=1):
        self.frame(touched=True, unjudged_before=frames)

    def press_reset(self):
        for _ in range(4):
            self.frame()

    def act(self, action):
        self.random_word(), self.random_word()  # whether each player's action sticks
        if not self.tally.over:
            self.frame(touched=action != Action.NOOP)

    def random_word(self):
        return int.from_bytes(self.rng.bytes(4), "little")

    def start(self):
        self.frame(unjudged_before=63)
        self.tally = Tally(mode=self.tally.mode)
        if self.game.begin:
            self.game.begin(self.tally)
        if self.game.select_mode:
            self.game.select_mode(self, self.tally.mode)
        self.press_reset()
        for action in (Action.NOOP,) * self.game.long_reset + self.game.opening:
            self.frame(touched=action != Action.NOOP)
        return self


def board(first, cells, others=()):
    return {**dict(enumerate(cells, first)), **dict(others)}


CHECKERS_SQUARES = [first + square for first in (0x80, 0x89, 0x92, 0x9B) for square in range(8)]
# RAM starts at random, but for what lets these games through their menus, soon and without ending.
FIRST_CONTENTS = {
    "basic_math": {0xC5: 3, 0x86: 0xFE},
    "breakout": {0xB2: 0xFE},
    "chopper_command": {0xE0: 0},
    "et": {0xEA: 0xF0},
    "hangman": {0xEE: 0xFE},
    "human_cannonball": {0xB6: 0xF0, 0xB7: 0xF0},
    "ms_pacman": {0x99: 0xF0, 0xA1: 0xF0},
    "pacman": {0xCC: 0xF1, 0xE6: 0xF0},
    "private_eye": {0x80: 0xFE, 0xC2: 0xFE},
    "seaquest": {0xA3: 0},
    "star_gunner": {0xF4: 0xFE},
    "tic_tac_toe_3d": {0x88: 0xFE},
    "video_checkers": {0xF6: 0, **dict(zip(CHECKERS_SQUARES, [*range(1, 0x11), *range(0x81, 0x91)], strict=True))},
    "video_cube": {0xFB: 0xFE, 0x9F: 0xF0, 0xDB: 0},
}


def load(path):
    ALEInterface.setLoggerMode(LoggerMode.Error)
    console = ALEInterface()
    console.setInt("random_seed", 1)
    console.setFloat("repeat_action_probability", 0.0)
    console.loadROM(str(path))
    return console


def load_stub(name, contents):
    bank = ((bytes(256) + STUB).ljust(512, b"\xea") + contents).ljust(4092, b"\xea") + b"\x00\xf1\x00\xf1"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.bin")
        path.write_bytes(bank * 2)  # two banks that begin blank are taken for a cartridge with RAM
        return load(path)


# The default, where it is not 0.
FIRST_MODES = {
    **dict.fromkeys(["air_raid", "battle_zone", "berzerk", "defender", "demon_attack", "galaxian"], 1),
    **{"basic_math": 5, "centipede": 0x16, "flag_capture": 8, "name_this_game": 8, "pooyan": 10, "space_war": 6},
    "video_checkers": 1,
}


def start_both(name, rng, mode=None):
    """ale-py and our rules, each before the start of play."""
    for _ in range(100):
        contents = bytes(
            FIRST_CONTENTS.get(name, {}).get(address, rng.randrange(256)) for address in range(0x80, 0x100)
        )
        panel = StubPanel(GAMES[name], contents, mode or FIRST_MODES.get(name, 0)).start()
        if not (panel.tally.over or panel.tally.started):
            break
    else:
        pytest.fail("every start-up ended or began the game")
    console = load_stub(name, contents)
    if mode:
        console.setMode(mode)
        console.reset_game()
    return console, panel


class WatchedRam:
    def __init__(self, contents):
        self.contents, self.read = contents, {}

    def __getitem__(self, address):
        self.read[address & 0x7F] = None
        return self.contents[address & 0x7F]


def telling_bytes(judge):
    """The numbers in a judge's source, in binary and in decimal."""
    numbers = {0, 1, 0xFF}
    for constant in (each.argval for each in dis.Bytecode(judge) if each.opname in ("LOAD_CONST", "LOAD_SMALL_INT")):
        numbers.update(each for each in (constant if type(constant) is tuple else [constant]) if type(each) is int)
    numbers |= {int(str(number), 16) for number in numbers if 0 < number < 100}
    return sorted({number % 256 for number in numbers})


# What chance would not find. Each list is played in order, one frame's changes to RAM at a time.
SCRIPTS = {
    "backgammon": [
        board(0x80, [ours % 256, *points[:13], theirs, *points[13:]])
        for ours, theirs, points in [
            (-15, 0, [0, 1] * 12 + [1, 2]),
            (-15, 1, [1, 0] * 12 + [1, 1]),
            (-15, 2, [1, 0] * 12 + [1, 1]),
            (-1, 15, [255, 0] * 12 + [255, 255]),
            (-2, 15, [255, 0] * 12 + [255, 255]),
            (-14, 14, [255, 1] + [0] * 24),
        ]
    ],
    "blackjack": [{0x86: 9, 0x89: 0x99}, {0x86: 0x10, 0x89: 0}, {0x86: 0x0B, 0x89: 0xBB}],
    "boxing": [{0x92: 0xC0, 0x93: 5, 0x91: 1}, {0x92: 5, 0x93: 0xC0}],
    "breakout": [{0xB9: balls} for balls in (0, 4, 0, 6, 0, 5, 0)],
    "casino": [{0xD4: game, 0x8C: 0, 0x95: chips, 0x9E: 0xAA} for game in (0, 3) for chips in (0, 1)],
    "chopper_command": [{0xC2: 0xFE, 0xE4: 0}, {0xC2: 1}],
    "journey_escape": [board(0x90, [0, 0, 0], {0x95: 1}), {0x90: 5}],
    "kaboom": [board(0xA3, [0x99] * 3, {0xA1: 1})],
    "klax": [board(0xB3, [1] * 24 + [last], {0xA8: 4, 0xE9: 0, 0x9D: 0}) for last in range(16)],
    "lost_luggage": [{0xCA: 0, 0xC8: 0x0A, 0xA5: 0, 0xA9: 0}],
    "othello": [{0xC0: 1}] + [{0xC0: 0}] * 51,
    "pitfall2": [board(0xC7, [0x19, 0x90, 0])],
    "qbert": [{0x88: counter % 256} for counter in (2, 1, 0, -1, 2, -2)],
    "riverraid": [{0xC0: 0x59}, {0xC0: 0x58}],
    "star_gunner": [{0x87: ships} for ships in (4, 6, 5, 4)],
    "tennis": [{0xC7: ours, 0xC8: theirs} for ours in range(9) for theirs in range(9)],
    "tic_tac_toe_3d": [
        {0x99: 0, 0xDA: 0},
        *(board(0x9A, [cell != empty for cell in range(64)], {0xFF: 0}) for empty in range(65)),
        *({0x9A: 0, 0xFF: 0xF3, 0xFE: 0x10, 0xE1: winner} for winner in (7, 8)),
    ],
    "video_checkers": [
        board(0x80, [piece if cell == lone else other for cell in range(35)])
        for piece, other in [(0x10, 0x90), (0x20, 0xA0), (0x90, 0x20), (0xA0, 0x10)]
        for lone in range(35)
    ],
    "video_cube": [board(0xA0, [9 if cell == odd else cell // 9 for cell in range(54)]) for odd in range(55)],
    "wizard_of_wor": [{0x88: 0x79, 0x86: 0x99}, {0x88: 0x80, 0x86: 0}],
}


# ale-py's saved states lose or garble something that these games' rules remember.
BADLY_SAVED = {"chopper_command", "hangman", "miniature_golf", "video_cube"}


class Fuzzer:
    """Shows RAM to both sides, and keeps whatever takes our judge somewhere new, to vary it further."""

    def __init__(self, console, panel, rng, rewinds):
        self.console, self.panel, self.rng, self.rewinds = console, panel, rng, rewinds
        self.judge, self.tally = panel.game.judge, panel.tally
        self.ram, self.finds, self.telling = bytearray(panel.contents), {}, telling_bytes(self.judge)
        self.endings = self.rewards = 0

    def show(self, changes):
        for address, value in changes.items():
            self.ram[address & 0x7F] = value
            self.console.setRAM(address & 0x7F, value)
        tally, ram = Tally.from_buffer_copy(self.tally), WatchedRam(self.ram)
        self.judge(ram, tally)
        before = self.console.cloneState() if tally.over and self.rewinds else None
        theirs = self.console.act(Action.NOOP), self.console.lives(), self.console.game_over()
        assert (tally.reward, tally.lives, tally.over) == theirs, self.ram.hex(" ")
        self.endings += tally.over
        self.rewards += tally.reward != 0
        self.finds[tuple(ram.read), tally.over] = {address: self.ram[address] for address in ram.read}
        if not tally.over:
            self.tally = tally
        elif self.rewinds:  # ale-py would judge no further
            self.console.restoreState(before)
        else:
            self.console.reset_game()
            self.tally, self.ram = self.panel.tally, bytearray(self.panel.contents)

    def vary(self):
        rng = self.rng
        changes = {rng.randrange(128): rng.randrange(256) for _ in range(4)}  # in case ale-py reads more than we do
        find = rng.choice(list(self.finds.values()))
        changes |= find
        for address in {rng.choice(list(find)), rng.choice(list(find)[-3:])}:  # the last read decide a condition
            near = (find[address] + rng.choice((-1, 1))) % 256
            changes[address] = rng.choice(
                [*rng.choices(self.telling, k=4), near, rng.randrange(16), rng.randrange(256)]
            )
        self.show(changes)


def fuzz(name, frames, seed=0, mode=None):
    rng = random.Random(seed)
    console, panel = start_both(name, rng, mode)
    assert np.array_equal(console.getRAM(), panel.contents), "the start-ups differ in their presses or their length"
    fuzzer = Fuzzer(console, panel, rng, rewinds=name not in BADLY_SAVED)
    for changes in [{}, *SCRIPTS.get(name, [])]:
        fuzzer.show(changes)
    for _ in range(frames):
        fuzzer.vary()
    return fuzzer


def test_every_game_has_rules():
    assert sorted(GAMES) == atari_games()


@pytest.mark.parametrize("name", sorted(GAMES))
def test_rules_agree_with_ale_py(name):
    fuzzer = fuzz(name, frames=600)
    assert fuzzer.endings > 0
    assert fuzzer.rewards > 0


@pytest.mark.parametrize("mode", [9, 11])
def test_checkers_is_won_by_losing_in_its_later_modes(mode):
    fuzzer = fuzz("video_checkers", frames=0, mode=mode)
    assert fuzzer.endings > 0


@pytest.mark.parametrize(
    ("name", "full_counter"),
    [
        ("asterix", board(0xDE, [0x99, 0x99, 0x50])),
        ("frogger", {0xCC: 0x99, 0xCE: 0x99}),
        ("up_n_down", board(0x80, [0x99, 0x99, 0x90])),
        ("video_pinball", {0xB4: 0x99, 0xB2: 0x99, 0xB0: 0x99}),
        ("wizard_of_wor", {0x88: 0x19, 0x86: 0x99}),
    ],
)
def test_the_score_goes_on_past_the_end_of_its_counter(name, full_counter):
    console, rng = load(roms.get_rom_path(name)), random.Random(0)
    actions = console.getMinimalActionSet()
    for _ in range(200):
        console.act(rng.choice(actions))
    for address, value in full_counter.items():
        console.setRAM(address - 0x80, value)
    console.act(Action.NOOP)  # its reward is the jump to the full counter
    reward = 0
    while not reward and not console.game_over():
        action = rng.choice(actions)
        reward = sum(console.act(action) for _ in range(8))
    assert reward < -0.9 * MODULI[name]
    assert 0 < without_rollover(name, np.array([reward]))[0] <= 200


def test_only_rollovers_are_changed():
    rewards = np.array([-999_990, -10, 0, 50, -100_000])
    assert without_rollover("defender", rewards).tolist() == [10, -10, 0, 50, -100_000]
    assert rewards[0] == -999_990
    assert without_rollover("journey_escape", rewards) is rewards
    assert set(MODULI) <= set(atari_games())
