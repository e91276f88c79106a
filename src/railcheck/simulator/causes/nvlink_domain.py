"""Faults of NVLink between the nodes of a rack."""

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.causes.speed import STRENGTH_KEYS, impairment_of
from railcheck.simulator.model.node import Node


def _member(fault: Fault) -> Node:
    fault.require(fault.node.nvlink_domain, "an NVLink domain")
    return fault.node


def _clique_split(fault: Fault) -> None:
    _member(fault).clique = 7


def _imex_down(fault: Fault) -> None:
    _member(fault).imex_running = False
    fault.model.imex_per_job.discard(fault.node.name)


def _fallback(fault: Fault) -> None:
    _member(fault).joins_clique = False


def _node_slow(fault: Fault) -> None:
    _member(fault).domain_impairments.append(impairment_of(fault))


def _switch_slow(fault: Fault) -> None:
    names = fault.model.inventory.nvlink_domains[_member(fault).nvlink_domain or ""]
    if fault.node.name == next(name for name in fault.nodes if name in names):
        for name in names:
            fault.model.node(name).nvlink_impairments.append(impairment_of(fault))


CAUSES = {
    "nvlink-clique-split": Cause("node", "Its GPUs are in another clique than their domain's", _clique_split),
    "imex-down": Cause("node", "IMEX does not run, and no prolog can start it", _imex_down),
    "nvlink-fallback": Cause("node", "NCCL silently takes the network in this node's jobs", _fallback),
    "nvlink-tray-slow": Cause("node", "Slows only NVLink to other nodes", _node_slow, STRENGTH_KEYS),
    "nvlink-switch-slow": Cause(
        "node", "Slows NVLink throughout the node's domain", _switch_slow, STRENGTH_KEYS
    ),
}
