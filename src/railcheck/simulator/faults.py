"""Reads `CAUSE@NODESET[/PART][:key=value[,key=value]]`, and changes the model accordingly."""

import re
from difflib import get_close_matches

from railcheck.inventory.ranges import expand, fold
from railcheck.simulator.causes import (
    addressing,
    gpu,
    gpu_load,
    healthy,
    host,
    link,
    nvlink_domain,
    pcie,
    setup,
    software,
    speed,
    switches,
)
from railcheck.simulator.causes.fault import Cause, Fault, FaultError
from railcheck.simulator.model.datacentre import Model

__all__ = ["CAUSES", "GROUPS", "SYNTAX", "FaultError", "inject"]

GROUPS: dict[str, dict[str, Cause]] = {
    "Speed": speed.CAUSES,
    "PCIe": pcie.CAUSES,
    "Host": host.CAUSES,
    "Software": software.CAUSES,
    "GPU": gpu.CAUSES,
    "GPU under load": gpu_load.CAUSES,
    "NVLink domains": nvlink_domain.CAUSES,
    "Links and cables": link.CAUSES,
    "Switches and congestion": switches.CAUSES,
    "Addressing": addressing.CAUSES,
    "Set-up": setup.CAUSES,
    "Healthy variations": healthy.CAUSES,
}
CAUSES = {name: cause for group in GROUPS.values() for name, cause in group.items()}

SYNTAX = "CAUSE@NODESET[/PART][:key=value[,key=value]]"

# A slash inside brackets is a range's step, and a colon before a number belongs to the HCA's label.
_FAULT = re.compile(
    r"(?P<cause>[^@]+)@(?P<nodes>(?:[^/:\[]|\[[^\]]*\])+)(?:/(?P<part>[^:]+(?::\d+)?))?(?::(?P<values>.+))?"
)


def inject(model: Model, text: str) -> None:
    match = _FAULT.fullmatch(text)
    if not match:
        raise FaultError(f"fault {text!r}: write it as {SYNTAX}, for example pcie-downtrain@gpu03/mlx5_4")
    cause = _cause(text, match["cause"])
    nodes = _nodes(model, text, match["nodes"])
    if match["part"] and cause.part == "node":
        raise FaultError(f"fault {text!r}: {match['cause']} applies to a whole node, so leave out the part")
    values = _values(text, cause, match["values"])
    for name in nodes:
        cause.apply(Fault(text, model, model.node(name), nodes, match["part"], values))


def _cause(text: str, name: str) -> Cause:
    if name not in CAUSES:
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, CAUSES, n=1))
        raise FaultError(f"fault {text!r}: unknown cause {name!r}.{hint} The causes are {', '.join(CAUSES)}")
    return CAUSES[name]


def _nodes(model: Model, text: str, expression: str) -> tuple[str, ...]:
    known = model.inventory.nodes
    try:
        names = tuple(expand(expression))
    except ValueError as error:
        raise FaultError(f"fault {text!r}: {error}") from None
    if not names or not all(name in known for name in names):
        raise FaultError(f"fault {text!r}: {expression!r} is not among the inventory's nodes, {fold(known)}")
    return names


def _values(text: str, cause: Cause, listed: str | None) -> dict[str, str]:
    values = {}
    for item in listed.split(",") if listed else ():
        key, _, value = item.partition("=")
        if key not in cause.keys or not value:
            takes = f"key=value, with the keys {', '.join(cause.keys)}" if cause.keys else "no keys"
            raise FaultError(f"fault {text!r}: cannot use {item!r}; this cause takes {takes}")
        values[key] = value
    return values
