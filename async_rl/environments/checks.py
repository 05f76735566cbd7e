"""One reset and one step of a Gymnasium environment, before any learner starts."""

import inspect
import re
import warnings
from annotationlib import Format
from collections.abc import Callable
from contextlib import closing
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import Error
from gymnasium.spaces import Discrete
from gymnasium.utils.passive_env_checker import env_step_passive_checker
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from async_rl.environments.actions import Actions, has_several_choices, offered_mask
from async_rl.environments.observations import Observations
from async_rl.environments.recipe import Env, Recipe, is_frame_stack, layers_of, reward_as_number
from async_rl.errors import BadInput
from learners.environment import EnvSpec
from networks.settings import Kind

_OLD_API = (
    "which is the old Gym API. Gymnasium's reset(seed=None, options=None) returns (observation, info), and its step"
    " (observation, reward, terminated, truncated, info); update it, or adapt it with the package shimmy"
)


class Findings(NamedTuple):
    kind: Kind
    has_masks: bool
    has_several_choices: bool


def try_out(recipe: Recipe, joint_actions: bool, warn: Callable[[str], None]) -> Findings:
    """Raises BadInput for what cannot be learned from, and warns of what only departs from its declaration."""
    settings = recipe.settings
    with closing(recipe.make_unskipped()) as env:
        _check_making(recipe, env, warn)
        actions = Actions(env.action_space, joint_actions)
        observations = Observations(env.observation_space, settings, is_frame_stack(env), 0, warn)
        observation, info = _reset(env)
        observations.to_frame(env.render() if settings.pixels else observation)
        mask = None if actions.bounds else offered_mask(env, info)
        observation, reward, info = _step(env, _any_action(actions, mask if settings.action_masks else None), warn)
        observations.to_frame(env.render() if settings.pixels else observation)
        reward_as_number(reward)
        has_masks = not actions.bounds and (mask is not None or "action_mask" in info)
        if has_masks and settings.action_masks and settings.skip_frame > 1:
            raise BadInput("a repeated action may no longer be legal; set skip_frame=1, or action_masks=false")
        if not has_masks and isinstance(observation, dict) and "action_mask" in observation:
            warn('env: the observation\'s action_mask is only an input; to enforce it, give it as info["action_mask"]')
        shape, dtype = observations.frame_shape, observations.frame_dtype.name
        spec = EnvSpec(shape, dtype, tuple(actions.names), actions.bounds, actions.sizes, observations.parts)
        kind = spec.kind | {"gymnasium", *["stacked"] * observations.is_stacked}
        return Findings(kind, has_masks, has_several_choices(env.action_space))


def _check_making(recipe: Recipe, env: Env, warn: Callable[[str], None]) -> None:
    with closing(recipe.make_unskipped()) as other:
        if other.unwrapped is env.unwrapped:
            raise BadInput("it returns the same object each time, and every copy must be a new one")
    for layer in layers_of(env):
        if isinstance(layer, NormalizeObservation):
            raise BadInput(
                "NormalizeObservation's statistics would be lost to evaluation, resuming and export;"
                " drop that wrapper, and set normalise_observations=true"
            )
        if isinstance(layer, NormalizeReward):
            warn("env: with NormalizeReward, scores are of normalised rewards too; reward_scale leaves them alone")


def _reset(env: Env) -> tuple[Any, dict[str, Any]]:
    parameters = inspect.signature(env.unwrapped.reset, annotation_format=Format.FORWARDREF).parameters.values()
    if not any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise BadInput(f"its reset takes no seed, {_OLD_API}")
    result: Any = env.reset(seed=0)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise BadInput(f"its reset returns no (observation, info) pair, {_OLD_API}")
    return result


def _step(env: Env, action: Any, warn: Callable[[str], None]) -> tuple[Any, Any, dict[str, Any]]:
    result: Any
    try:
        result = env.step(action)
    except ValueError as error:  # a wrapper has tried to unpack it
        if "expected 5, got 4" not in str(error):
            raise
        result = (None,) * 4
    if isinstance(result, tuple) and len(result) == 4:
        raise BadInput(f"its step returns four values, {_OLD_API}")
    _check_flags_and_info(result, warn)
    return result[0], result[1], result[4]


def _check_flags_and_info(result: Any, warn: Callable[[str], None]) -> None:
    """By Gymnasium's own checker. Ours says more about the observation and the reward, so it is shown neither."""
    is_whole = isinstance(result, tuple) and len(result) == 5
    stand_in: Any = SimpleNamespace(
        observation_space=Discrete(1), step=lambda _: (0, 0.0, *result[2:]) if is_whole else result
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            env_step_passive_checker(stand_in, None)
        except (AssertionError, Error) as error:
            raise BadInput(str(error)) from None
    for each in caught:
        warn("env: " + re.sub(r"\x1b\[\d+m|WARN: ", "", str(each.message)))


def _any_action(actions: Actions, mask: Any) -> Any:
    if actions.bounds:
        return actions.to_env(np.zeros(len(actions.bounds)))
    legal = actions.legal(mask)
    if actions.sizes:
        return actions.to_env([piece.argmax() for piece in np.split(legal, np.cumsum(actions.sizes)[:-1])])
    return actions.to_env(int(legal.argmax()))
