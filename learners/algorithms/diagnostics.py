"""Notices the mistakes in an algorithm that would otherwise only make it learn badly."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor, nn

from learners.algorithms.base import Algorithm
from learners.algorithms.target import TargetNetwork
from networks.policies import Greedy

_FIRST_LOSSES, _LOSSES_TO_WAIT = 16, 200


class Diagnostics:
    def __init__(self, algorithm: Algorithm, warn: Callable[[str], None] | None) -> None:
        self._algorithm, self._send = algorithm, warn or warnings.warn
        self._known: set[Tensor] = set(algorithm.network.module.parameters())
        self._untrained = set(algorithm.groups.values())
        self._losses = 0

    def inspect(self, loss: Tensor, group: str) -> None:
        self._losses += 1
        self._untrained.discard(group)
        if self._losses <= _FIRST_LOSSES or self._losses.bit_count() <= 2:  # ever more seldom, as it walks the graph
            self._look_for_undeclared_parameters(loss)
        if self._losses == 1:
            self._check_hooks()
        if self._losses == _LOSSES_TO_WAIT:
            self._check_that_all_is_updated()

    def _warn(self, text: str) -> None:
        self._send(f"{type(self._algorithm).__name__}: {text}")

    def _check_hooks(self) -> None:
        algorithm, own = self._algorithm, type(self._algorithm)
        if not algorithm.has_recorded:
            self._warn("its record does not call super().record, so truncated episodes count as terminated")
        explores = algorithm.settings.random_policy or own.Settings.model_fields["random_policy"].default
        if algorithm.network.head.policy is Greedy and own.choose is Algorithm.choose and not explores:
            self._warn("it acts greedily and never explores; give it defaults = Defaults(random_policy=True)")

    def _check_that_all_is_updated(self) -> None:
        targets = [each for each in vars(self._algorithm).values() if isinstance(each, TargetNetwork)]
        if self._algorithm.settings.has_target_network and not all(each.is_ever_updated for each in targets):
            self._warn("its target network is never updated; call self.target.update(self.global_step)")
        for group in sorted(self._untrained):
            self._warn(
                f"none of its first {_LOSSES_TO_WAIT} losses was a Loss for the group {group}, so that never learns"
            )

    def _look_for_undeclared_parameters(self, loss: Tensor) -> None:
        if not (undeclared := [leaf for leaf in _leaves(loss) if leaf not in self._known]):
            return
        names = dict(_named_tensors(vars(self._algorithm), "self."))
        undeclared = [leaf for leaf in undeclared if leaf in names or isinstance(leaf, nn.Parameter)]
        self._known.update(undeclared)
        if found := sorted({names.get(leaf, f"a parameter of shape {[*leaf.shape]}") for leaf in undeclared}):
            self._warn(
                f"its loss reaches {', '.join(found)}, which the learner neither trains,"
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
