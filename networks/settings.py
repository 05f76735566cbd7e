"""How a part of the program declares its own config keys, and its tuned defaults."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict

Kind = frozenset[str]  # of an environment: those of these words that describe it
KINDS = (
    "atari",
    "gymnasium",
    "images",
    "vectors",
    "grids",
    "parts",
    "stacked",
    "discrete",
    "multi_discrete",
    "continuous",
)
# Two more words for defaults: that optimizer wants other batches and rates than the rest, and its updates are dear.
WITH_SOAP, SMALL_UPDATES = "soap", "small_updates"


class Marker(Enum):
    """For a key's `Annotated` type."""

    FIXED = "the trained weights depend on it, so a stored run cannot change it"
    BOOKKEEPING = "it says when a run stops or what it keeps, not how it learns"
    RULE = "a score under one value of it says nothing about a score under another"


Fixed, Bookkeeping, Rule = Marker.FIXED, Marker.BOOKKEEPING, Marker.RULE


@dataclass(frozen=True)
class Unused:
    """Marks a key that has no effect `when(values, kind)`. The `reason` may have keys in braces."""

    when: Callable[[Mapping[str, Any], Kind], bool]
    reason: str


class Needs(Unused):
    """Marks a key that has no effect while another is false or null."""

    def __init__(self, key: str) -> None:
        super().__init__(lambda values, _: not values[key], f"without {key}")
        self.key = key


class Unless(Unused):
    def __init__(self, key: str) -> None:
        super().__init__(lambda values, _: bool(values[key]), f"beside {key}")


class OnlyFor(Unused):
    def __init__(self, word: str) -> None:
        what = f"{word} actions" if word in ("discrete", "continuous") else word
        super().__init__(lambda _, kind: word not in kind, f"on {{env}}, only on {what}")


class Settings(BaseModel):
    """Each field is a config key, and the string under it is its documentation.

    A stored run that is older than a key gets the default declared here, so that must leave things as they were.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, validate_default=True, ser_json_inf_nan="constants"
    )

    def check(self, config: Any) -> None:
        """Raises `ValueError("key: why")` if these values do not go with the run's whole config."""

    def implied_defaults(self) -> dict[str, Any]:
        """Defaults that follow from these values."""
        return {}

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """From a mapping that may have other keys too."""
        return cls.model_validate({key: value for key, value in values.items() if key in cls.model_fields})

    @classmethod
    def markers(cls, key: str) -> list[Marker | Unused]:
        field = cls.model_fields[key]
        return [each for each in (*field.metadata, *_nested(field.annotation)) if isinstance(each, Marker | Unused)]

    @classmethod
    def marked(cls, marker: Marker) -> list[str]:
        """A key keeps its marker where a subclass declares it anew."""
        owners = [each for each in cls.__mro__ if issubclass(each, Settings)]
        return [
            key
            for key in cls.model_fields
            if any(key in each.model_fields and marker in each.markers(key) for each in owners)
        ]

    @classmethod
    def own_keys(cls) -> list[str]:
        """Those that this class declares, and does not just inherit."""
        return [key for key in inspect.get_annotations(cls) if key in cls.model_fields]


def _nested(annotation: Any) -> Iterator[Any]:
    for argument in get_args(annotation):
        yield argument
        yield from _nested(argument)


class Defaults:
    """Tuned values for any config keys: `Defaults(n_steps=3).on("images", batch_size=64)`."""

    def __init__(self, **values: Any) -> None:
        self._layers: list[tuple[Kind, dict[str, Any]]] = [(frozenset(), values)]

    def on(self, *kind: str, **values: Any) -> Defaults:
        """With more values, for runs that all these words describe. Later ones win."""
        if unknown := set(kind) - {*KINDS, WITH_SOAP, SMALL_UPDATES}:
            raise ValueError(f"{unknown.pop()} is no kind of environment; those are {', '.join(KINDS)}")
        more = Defaults()
        more._layers = [*self._layers, (frozenset(kind), values)]
        return more

    def __or__(self, other: Defaults) -> Defaults:
        both = Defaults()
        both._layers = self._layers + other._layers
        return both

    def values_for(self, kind: Kind) -> dict[str, Any]:
        return {key: value for words, values in self._layers if words <= kind for key, value in values.items()}


class Configurable:
    """An algorithm, an optimizer or a kind of environment."""

    Settings: ClassVar[type[Settings]] = Settings
    defaults: ClassVar[Defaults] = Defaults()

    @classmethod
    def tuned_defaults(cls, kind: Kind) -> dict[str, Any]:
        """A class's `defaults` add to those of its bases. A key that it declares anew loses what they had tuned."""
        values: dict[str, Any] = {}
        for owner in reversed(cls.__mro__):
            for key in vars(owner).get("Settings", Settings).own_keys():
                values.pop(key, None)
            values |= vars(owner).get("defaults", Defaults()).values_for(kind)
        return values
