"""Notices a module that an algorithm expects to learn, but that is no part of the network."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor, nn

from learners.algorithms.base import Algorithm

_FIRST_LOSSES = 16


class UndeclaredParameters:
    def __init__(self, algorithm: Algorithm, warn: Callable[[str], None] | None) -> None:
        self._algorithm, self._warn = algorithm, warn or warnings.warn
        self._known: set[Tensor] = set(algorithm.network.module.parameters())
        self._losses = 0

    def look_for(self, loss: Tensor) -> None:
        """In the first losses, and then ever more seldom, since it walks the whole graph."""
        self._losses += 1
        if self._losses > _FIRST_LOSSES and self._losses.bit_count() > 2:
            return
        if not (strays := [leaf for leaf in _leaves(loss) if leaf not in self._known]):
            return
        names = dict(_named_tensors(vars(self._algorithm), "self."))
        strays = [leaf for leaf in strays if leaf in names or isinstance(leaf, nn.Parameter)]
        self._known.update(strays)
        if found := sorted({names.get(leaf, f"a parameter of shape {[*leaf.shape]}") for leaf in strays}):
            self._warn(
                f"{type(self._algorithm).__name__}'s loss reaches {', '.join(found)}, which the learner neither trains,"
                " shares nor saves; return such a module from make_auxiliary"
            )


def _leaves(loss: Tensor) -> Iterator[Tensor]:
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def _named_tensors(attributes: dict[str, Any], prefix: str) -> Iterator[tuple[Tensor, str]]:
    for name, value in attributes.items():
        if isinstance(value, nn.Module):
            yield from ((each, inner) for inner, each in value.named_parameters(prefix + name))
        elif isinstance(value, Tensor):
            yield value, prefix + name
