"""A fault as the user gave it, and the description of a cause."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Literal, NoReturn

from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.network import Cable, Netdev
from railcheck.simulator.model.node import Node, Port


class FaultError(ValueError):
    """A fault that is malformed, or that cannot apply to this inventory."""


@dataclass(frozen=True, slots=True)
class Cause:
    part: Literal["node", "port", "gpu", "port or gpu"]
    description: str
    apply: Callable[[Fault], None]
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fault:
    """On one of the nodes that it names."""

    text: str
    model: Model
    node: Node
    nodes: tuple[str, ...]
    part: str | None
    values: Mapping[str, str] = field(default_factory=dict)

    def refuse(self, reason: str) -> NoReturn:
        raise FaultError(f"fault {self.text!r}: {reason}")

    def require(self, condition: object, need: str) -> None:
        if not condition:
            self.refuse(f"it needs {need}, which {self.node.name} lacks")

    @property
    def port(self) -> Port:
        self.require(self.node.declared, "an HCA")
        return self.port_on(self.node, self.part or next(iter(self.node.declared)))

    def port_on(self, node: Node, label: str) -> Port:
        port = node.declared.get(label) or node.declared.get(label.removesuffix(":1"))
        return port or self.refuse(f"{node.name} has no HCA {label!r}; it has {', '.join(node.declared)}")

    @property
    def cable(self) -> Cable:
        return self.port.cable or self.refuse("the port has no cable")

    @property
    def netdev(self) -> Netdev:
        return self.port.netdev or self.refuse("the port has no network interface")

    def port_with(self, link_layer: str) -> Port:
        if self.port.link_layer != link_layer:
            self.refuse(f"it applies to {link_layer} ports, and {self.port.identity} is not one")
        return self.port

    @property
    def gpu(self) -> Gpu:
        self.require(self.node.fitted_gpus, "a GPU")
        gpus = {gpu.label: gpu for gpu in self.node.fitted_gpus}
        label = self.part or next(iter(gpus))
        return gpus.get(label) or self.refuse(
            f"{self.node.name} has no GPU {label!r}; it has {', '.join(gpus)}"
        )

    @property
    def names_gpu(self) -> bool:
        return self.part is not None and self.part.startswith("gpu") and self.part not in self.node.declared

    def number(self, key: str, default: float, low: float, high: float) -> float:
        try:
            value = float(self.values.get(key, default))
        except ValueError:
            value = float("nan")
        if not (isfinite(value) and low <= value <= high):
            self.refuse(f"{key} must be a number from {low:g} to {high:g}")
        return value

    def whole(self, key: str, default: int, low: int, high: int) -> int:
        value = self.number(key, default, low, high)
        return int(value) if value.is_integer() else self.refuse(f"{key} must be a whole number")

    def choice(self, key: str, *options: str) -> str:
        """The first option is the default."""
        value = self.values.get(key, options[0])
        return value if value in options else self.refuse(f"{key} must be one of {', '.join(options)}")
