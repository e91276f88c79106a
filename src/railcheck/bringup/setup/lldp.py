"""LLDP with interface names as port ids, through whichever daemon the node runs."""

from collections.abc import Iterator
from functools import partial

from railcheck.bringup.setup import packages
from railcheck.bringup.setup.setting import Item, Obstacle, Setting, setting
from railcheck.judge.facts import Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.remote.protocol import Command
from railcheck.tools import lldp_settings, lldpad, systemctl
from railcheck.tools.services import enable_argv

_LLDPD = "lldpd-configuration"
_LLDPAD = "lldpad-state"


def commands(node: Node) -> dict[str, Command]:
    run = {}
    for name in _wires(node.rails):
        run[_LLDPD] = Command(lldp_settings.LLDPD_ARGV, sudo=True)
        run[_LLDPAD] = Command(systemctl.state_argv("lldpad"))
        run[_status_key(name)] = Command(lldp_settings.lldpad_status_argv(name), sudo=True)
        run[_own_key(name)] = Command(lldp_settings.lldpad_own_argv(name), sudo=True)
    return run


def settings(node: Node, rails: list[Port]) -> Iterator[Item]:
    """`rails` are those that may be touched."""
    if not (names := _wires(rails)):
        return
    of_lldpd, of_lldpad = map(node.evidence.attempt, (_LLDPD, _LLDPAD))
    if of_lldpd and not of_lldpd.ok and of_lldpad and of_lldpad.ok:
        yield from (_through_lldpad(node, name) for name in names)
    elif not packages.is_missing(node, _LLDPD):
        yield from _through_lldpd(node)
    elif packages.is_missing(node, _status_key(names[0])):
        yield packages.missing(node, "an LLDP daemon", "lldpd")
    else:
        yield Obstacle(node.name, f"lldpad is not running. Run: sudo {' '.join(enable_argv('lldpad'))}")


def _wires(rails: list[Port]) -> list[str]:
    return [name for port in rails for name in if_known(partial(_wire_names, port)) or ()]


def _wire_names(port: Port) -> list[str]:
    return [wire.name for wire in port.wires] if port.spec.link_layer == "ethernet" else []


def _status_key(interface: str) -> str:
    return f"lldpad-status:{interface}"


def _own_key(interface: str) -> str:
    return f"lldpad-own:{interface}"


def _through_lldpd(node: Node) -> Iterator[Setting]:
    is_stopped = "unable to connect to socket" in node.output(_LLDPD).text
    state = "inactive" if is_stopped else "active"
    yield setting(node.name, "lldpd", state, "active", enable_argv("lldpd"), lifetime="permanent")
    ids = "unknown" if is_stopped else node.evidence.parse(_LLDPD, lldp_settings.parse_lldpd_port_ids)
    found = "default" if ids == "unknown" else ids
    yield setting(node.name, "LLDP port ids", found, "ifname", lldp_settings.LLDPD_IFNAME_ARGV)


def _through_lldpad(node: Node, name: str) -> Setting:
    # lldpad knows nothing of an interface that is down.
    status = if_known(lambda: node.evidence.parse(_status_key(name), lldp_settings.parse_lldpad_status))
    own = if_known(lambda: node.evidence.parse(_own_key(name), partial(lldpad.parse, interface=name)))
    found = f"{status or 'disabled'}, {'ifname' if own and own[0].port == name else 'other port id'}"
    enable = lldp_settings.lldpad_enable_argvs(name)
    return setting(node.name, f"{name} LLDP", found, "rxtx, ifname", *enable, lifetime="permanent")
