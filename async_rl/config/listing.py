"""The shipped configs and an algorithm's keys, for the command line."""

import re
import textwrap
from collections.abc import Iterator

from async_rl.config.files import shipped_configs


def configs() -> Iterator[str]:
    """Each with the first sentence of its opening comment."""
    shipped = shipped_configs()
    for name, path in sorted(shipped.items()):
        sentence = re.split(r"(?<=\.)(?<!al\.)\s", path.read_text(encoding="utf-8").removeprefix("# "))[0]
        yield f"{name:{max(map(len, shipped))}}  {sentence}"


def keys(algorithm: str, env: str | None) -> Iterator[str]:
    """The keys of a run of this algorithm, its own first, with their defaults."""
    from async_rl.config.owners import all_fields
    from async_rl.config.reference import as_yaml, sections
    from async_rl.config.resolve import chosen_algorithm, given_values, load_config
    from learners.algorithms import ALGORITHMS

    name, chosen = chosen_algorithm(given_values(None, {"algorithm": algorithm}))
    config = load_config(
        algorithm=name, env=env or ("breakout" if "discrete" in chosen.action_spaces else "Pendulum-v1")
    )
    ignored = {key for each in chosen.__mro__ for key in vars(each).get("ignores", ())}
    homes = {key: owner for owner, each in sections({**ALGORITHMS, name: chosen}).items() for key in each}
    own = [key for key in chosen.Settings.model_fields if key not in {*ignored, *type(config).model_fields}]
    shared = [key for key in all_fields(chosen) if key not in {*own, *config.unused_keys}]
    for title, group in ((f"The keys of {name}", own), ("The keys of every run", shared)):
        yield f"{title}, with their defaults on {config.env}:"
        for key in group:
            yield f"  {key}: {as_yaml(getattr(config, key))}"
            description = homes[key].model_fields[key].description or ""
            yield from textwrap.wrap(description, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
