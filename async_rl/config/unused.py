"""Which keys make no difference to a run."""

from async_rl.config.owners import ENVIRONMENTS, owners_in_use
from async_rl.config.schema import Config
from async_rl.plugins import algorithm_class
from networks.optimizers import OPTIMIZERS
from networks.settings import Kind, Unused


class UnusedKeyWarning(UserWarning):
    pass


def unused_keys(config: Config, kind: Kind) -> dict[str, str]:
    """Each with the reason."""
    values = dict(config)
    unused = dict.fromkeys(values, f"on {config.algorithm}")
    for name, choices in ((config.env, ENVIRONMENTS), (config.optimizer, OPTIMIZERS)):
        unused |= {key: f"on {name}" for each in choices.values() for key in each.Settings.model_fields}
    ignored = {key for each in algorithm_class(config.algorithm).__mro__ for key in vars(each).get("ignores", ())}
    for owner in owners_in_use(config, kind):
        for key in owner.model_fields.keys() - ignored:
            markers = [each for each in owner.markers(key) if isinstance(each, Unused) and each.when(values, kind)]
            if markers:
                unused[key] = markers[0].reason.format_map(values)
            else:
                unused.pop(key, None)
    return unused
