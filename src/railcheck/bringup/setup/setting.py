"""What setup manages on a node, and what stands in its way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from railcheck.tools import Argv

Lifetime = Literal["until-reboot", "permanent", "from-next-boot"]


@dataclass(frozen=True)
class Setting:
    node: str
    name: str
    """Such as `eth2 MTU`. Unique on its node."""
    found: str
    wanted: str
    commands: tuple[Argv, ...]
    """Run as root, in order. Empty when nothing has to change."""
    lifetime: Lifetime = "until-reboot"
    variables: Mapping[str, str] = field(default_factory=dict)
    """A placeholder for each word of the commands that differs from node to node."""
    undo: tuple[Argv, ...] = ()
    """For the record: what takes the change back, where the value found does not say."""


@dataclass(frozen=True)
class Obstacle:
    """Something wrong that setup cannot change."""

    node: str
    message: str


Item = Setting | Obstacle


def setting(
    node: str, name: str, found: str, wanted: str, *commands: Argv, lifetime: Lifetime = "until-reboot"
) -> Setting:
    """One that has to change exactly when the two values differ."""
    return Setting(node, name, found, wanted, commands if found != wanted else (), lifetime)
