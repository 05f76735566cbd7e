"""The run's own config keys, and the whole config. The other keys are declared beside the code that reads them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from async_rl import plugins
from async_rl.environments.atari import AtariSettings
from async_rl.environments.settings import GymSettings, wrapper_entries
from learners.algorithms import ALGORITHMS
from learners.algorithms.keywords import DEFAULT_ALGORITHM
from learners.settings import LearnerSettings
from networks.field_types import ANY_CASE, Count, Positive, Real, Whole, at_most
from networks.optimizers import OPTIMIZERS
from networks.settings import Bookkeeping, Fixed, Settings, Unused
from networks.torsos import TorsoSettings

Text = Annotated[str, Field(min_length=1)]
_RAY = Unused(lambda values, _: values["backend"] != "ray", "on the {backend} back end")


def _known_optimizer(name: str) -> str:
    if name not in OPTIMIZERS:
        raise ValueError(f"should be one of {', '.join(OPTIMIZERS)}")
    return name


def _listed(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


class RunSettings(Settings):
    """The run"""

    algorithm: Annotated[str, Fixed] = Field("a3c", description=f"{_listed(ALGORITHMS)}, or a plug-in.")
    optimizer: Annotated[str, AfterValidator(_known_optimizer), ANY_CASE] = Field(
        "rmsprop", description=f"{_listed(OPTIMIZERS)}. A resumed run cannot change it."
    )
    warm_start: str | None = None
    """A run or checkpoint to take the first weights from. The head is new if the actions or the kind of head differ."""

    backend: Annotated[Literal["process", "thread", "ray"], ANY_CASE] = "process"
    """Run each learner in a `process` or a `thread`; or with `ray`, in processes all over a cluster."""
    num_learners: Annotated[Count, at_most(4_096)]
    """Actor-learners: a number, or `auto` for the cores that this program may use; with `ray`, the whole cluster's."""
    envs_per_learner: Annotated[Count, at_most(8_192)] = 1
    """Environments that a learner steps with one forward pass."""
    max_seconds: Annotated[Positive | None, Bookkeeping] = None
    """Stop after this long, start-up included. A resumed run's clock goes on."""
    target_score: Annotated[Real | None, Bookkeeping] = None
    """Stop when the mean of the last 20 episodes reaches this."""
    run_dir: Annotated[Text | None, Bookkeeping] = None
    """Where the run is kept; by default a new folder under `runs/`."""
    checkpoint_every_seconds: Annotated[Positive, Bookkeeping] = 60
    """Time between checkpoints."""
    keep_checkpoint_every_steps: Annotated[Count | None, Bookkeeping] = None
    """Keep a checkpoint for good this often, as `checkpoints/step_N.pt`."""
    track: Annotated[Literal["wandb", "mlflow"] | None, ANY_CASE, Bookkeeping] = None
    """Send the metrics to [`wandb` or `mlflow`](tracking.md) too."""
    eval_every_steps: Annotated[Count | None, Bookkeeping] = None
    """Score a copy of the network this often, in a process of its own, into `evaluations.csv`."""
    eval_episodes: Annotated[Count, Bookkeeping] = 10
    """Episodes in each such evaluation."""
    record_best_games: Annotated[Whole, Bookkeeping] = 0
    """Keep this many of the run's best episodes under `games/`."""
    record_observations: Annotated[bool, Bookkeeping] = False
    """Keep the frames that the agent saw in recorded episodes too."""
    hang_seconds: Annotated[Positive, Bookkeeping] = 120
    """A learner that takes no step for this long counts as hung."""
    max_restarts: Annotated[Whole, Bookkeeping] = 3
    """How many killed or hung process learners are replaced before the run fails. A resume counts afresh."""


class RaySettings(Settings):
    """The ray back end"""

    ray_address: Annotated[Text | None, Bookkeeping, _RAY] = None
    """The head of a Ray cluster, as `host:port`. By default Ray joins a cluster on this machine, or starts one."""
    exchange_every_seconds: Annotated[Positive, _RAY] = 0.2
    """Time between a node's exchanges with the parameter actor."""
    max_staleness: Annotated[Positive, _RAY] = 10
    """Drop a node's update if the other nodes have merged more than this many each since its last exchange."""


class Config(RaySettings, LearnerSettings, TorsoSettings, GymSettings, AtariSettings, RunSettings):
    """Every key is an attribute. Those of the algorithms and optimizers are pydantic's extras."""

    model_config = ConfigDict(extra="allow")
    _unused_keys: frozenset[str] = frozenset()

    @property
    def unused_keys(self) -> frozenset[str]:
        """Those that have no effect on this run. A config that is only read from a file knows of none."""
        return self._unused_keys

    @property
    def has_target_network(self) -> bool:
        return self.algorithm_settings().has_target_network

    @property
    def replay_steps(self) -> int:
        return self.algorithm_settings().replay_steps

    @property
    def saves_replay(self) -> bool:
        return getattr(self, "save_replay", False) and "save_replay" not in self.unused_keys

    @property
    def steps_before_learning(self) -> int:
        return self.algorithm_settings().steps_before_learning

    def counts_towards_score(self, final_epsilon: float | None) -> bool:
        """Episodes full of random moves say little about a policy, so only those at the lowest final epsilon count."""
        return final_epsilon is None or final_epsilon <= self.lowest_final_epsilon + 1e-6

    def plain_values(self) -> dict[str, Any]:
        """For storing. The user's own arguments keep their tuples."""
        return self.model_dump(mode="json") | {"env_kwargs": self.env_kwargs, "wrappers": self.wrappers}

    def plugin_names(self) -> list[str]:
        names = (self.env, self.network, self.algorithm, *(name for name, _ in wrapper_entries(self.wrappers)))
        return list(filter(plugins.is_plugin, names))

    def algorithm_settings(self) -> LearnerSettings:
        return plugins.algorithm_class(self.algorithm).Settings.pick(dict(self))

    def learner_keywords(self) -> dict[str, Any]:
        """For `Learner`: the algorithm, and every key that any algorithm has."""
        others = {*Config.model_fields, *(key for each in OPTIMIZERS.values() for key in each.Settings.model_fields)}
        keywords = {key: value for key, value in self if key in LearnerSettings.model_fields or key not in others}
        is_plugin = plugins.is_plugin(self.algorithm)
        return {DEFAULT_ALGORITHM: plugins.load(self.algorithm) if is_plugin else self.algorithm, **keywords}
