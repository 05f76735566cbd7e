"""What the keys `env`, `actions`, `mode`, `difficulty` and `emulator` name."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import gymnasium
from ale_py import Action, roms
from gymnasium.envs.registration import EnvSpec

from async_rl import plugins
from async_rl.emulator.reference import Setup, is_playable, load_ale, rom_path
from async_rl.emulator.verified import obstacle
from async_rl.environments.atari import AtariSettings
from async_rl.environments.drivers import action_set
from async_rl.errors import BadInput, about_key, nearest

_TWO_PLAYER_GAMES = {"combat", "joust", "maze_craze", "warlords"}
_STICKINESS = {"0": 0.25, "4": 0.0, "5": 0.25}  # by version
_ATARI_ID = re.compile(r"(?:ale_py:)?(?:ale/)?(?P<game>.+?)(?:noframeskip|deterministic)?(?:-v(?P<version>[045]))?")


class AtariName(NamedTuple):
    game: str
    sticky_actions: float | None  # what an id with a version means in Gymnasium
    skips_at_random: bool


@cache
def atari_games() -> list[str]:
    return sorted(set(roms.get_all_rom_ids()) - _TWO_PLAYER_GAMES)


def _letters(name: str) -> str:
    return re.sub(r"[\s_*'.-]", "", name)


def parse_atari(name: str) -> AtariName | None:
    """The game in `breakout`, `Breakout`, `ALE/Breakout-v5` or `BreakoutNoFrameskip-v4`, if the name is one."""
    if name in gymnasium.registry and "ale_py" not in str(gymnasium.registry[name].entry_point):
        return None
    if re.fullmatch(r"\w+-v\d+", name) and _newest_version_of(name):  # Blackjack-v0 is no cartridge
        return None
    match = _ATARI_ID.fullmatch(name.lower())
    game = match and {_letters(game): game for game in atari_games()}.get(_letters(match["game"]))
    if not (match and game):
        return None
    skips_at_random = match["version"] in ("0", "4") and not re.search("noframeskip|deterministic", name.lower())
    return AtariName(game, _STICKINESS.get(match["version"]), skips_at_random)


def _newest_version_of(name: str) -> str | None:
    """Among Gymnasium's ids that are not ale-py's."""
    plain = re.sub(r"-v\d+$", "", name).lower()
    found = [each for each in gymnasium.registry.values() if "ale_py" not in str(each.entry_point)]
    versions = [each for each in found if re.sub(r"-v\d+$", "", each.id).lower() == plain]
    return max(versions, key=lambda each: each.version or 0).id if versions else None


def check_atari(settings: AtariSettings) -> None:
    game = settings.env
    with about_key("env"):
        rom_path(game)
    with about_key("emulator"):
        chosen_emulator(game, settings.emulator)
    if settings.actions:
        with about_key("actions"):
            _check_actions(settings.actions, game, settings.full_action_space)
    if (settings.mode, settings.difficulty) != (None, None):
        _check_flavour(game, settings.mode, settings.difficulty)


def _check_actions(names: Iterable[str], game: str, full_action_space: bool) -> None:
    known = [action.name for action in action_set(load_ale(Setup(game)), full_action_space)]
    for name in names:
        if name not in known:
            ways_out = "; set full_action_space=true, or actions=null"
            hint = ways_out if name in Action.__members__ else nearest(name, known)
            raise BadInput(f"{name} is not among the names of {game}'s actions, {', '.join(known)}{hint}")


def _check_flavour(game: str, mode: int | None, difficulty: int | None) -> None:
    ale = load_ale(Setup(game))
    for key, value, known in (
        ("mode", mode, ale.getAvailableModes()),
        ("difficulty", difficulty, ale.getAvailableDifficulties()),
    ):
        if value is not None and value not in known:
            raise BadInput(f"{key}: {game} has {', '.join(map(str, known))}, and not {value}")
    if not is_playable(Setup(game, mode=mode, difficulty=difficulty)):
        raise BadInput(f"mode: ale-py takes mode {mode} of {game} to be over as soon as it starts; choose another")


def chosen_emulator(game: str, wish: str) -> str:
    """`compiled` or `ale`."""
    if wish == "ale":
        return wish
    why_not = obstacle(game)
    if why_not and wish == "compiled":
        raise BadInput(f"{why_not}; set emulator=auto or emulator=ale")
    return "ale" if why_not else "compiled"


def gymnasium_spec(name: str) -> EnvSpec:
    """How to make the environment for `Id-v0`, `module:Id-v0`, `module:name` or `file.py:name`."""
    if plugins.is_plugin(name):
        attribute, is_object = name.rpartition(":")[2], plugins.is_only_in_python(name) or plugins.objects_among([name])
        if not is_object:
            plugins.import_source(name)
        if is_object or (attribute not in gymnasium.registry and attribute.isidentifier()):
            return EnvSpec(attribute, entry_point=plugins.load(name), disable_env_checker=True)
        name = attribute
    if name in gymnasium.registry:
        return gymnasium.registry[name]
    others = [key for key, spec in gymnasium.registry.items() if "ale_py" not in str(spec.entry_point)]
    match = _ATARI_ID.fullmatch(name.lower())
    if newest := _newest_version_of(name):
        cartridge = match and parse_atari(match["game"])
        hint = f"; did you mean {newest}?" + (f" The Atari game is {cartridge.game}" if cartridge else "")
    else:
        near = nearest(name, [*others, *atari_games()]) or nearest(match["game"] if match else "", atari_games())
        hint = f"{near or '.'} If a package or file registers it, write module:{name} or file.py:{name}"
    raise BadInput(f"{name} is no single-player Atari game and no Gymnasium id{hint}")
