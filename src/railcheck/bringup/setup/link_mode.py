"""Ethernet or InfiniBand: a setting of the card's firmware, which takes effect at the next boot."""

from collections.abc import Iterator

from railcheck.bringup.setup import packages
from railcheck.bringup.setup.setting import Item, Obstacle, setting
from railcheck.judge.checking import NotApplicable
from railcheck.judge.facts import Port, keys
from railcheck.tools import mlxconfig


def settings(port: Port) -> Iterator[Item]:
    node, wanted = port.node, port.spec.link_layer
    port.require_present()
    if port.is_mellanox and packages.is_missing(node, keys.mlxconfig(port.card)):
        yield packages.missing(node, "mlxconfig or mstconfig", "mstflint")
        return
    try:
        next_boot = port.link_type.next_boot
    except NotApplicable:
        if port.link_layer != wanted:
            yield Obstacle(node.name, f"{port.label} speaks only {port.link_layer}, not {wanted}")
        return
    if next_boot == "vpi" and port.link_layer == wanted:  # An old card that has sensed the link.
        return
    program = node.output(keys.mlxconfig(port.card)).argv[0]
    change = mlxconfig.set_argv(port.pcie.address, port.number_on_card, wanted, program)
    name = f"{port.label} link mode"
    yield setting(node.name, name, next_boot, wanted, change, lifetime="from-next-boot")
    if next_boot == wanted != port.link_layer:
        advice = "Reboot the node, then run setup again"
        yield Obstacle(
            node.name, f"{port.label} stays in {port.link_layer} mode until the next boot. {advice}"
        )
