"""Faults that slow transfers and jobs."""

from collections.abc import Callable
from typing import cast

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.causes.switches import require_uplink_traffic
from railcheck.simulator.model.impairment import Direction, Effect, Impairment

_KEYS = ("factor", "direction", "probability", "attempts")
STRENGTH_KEYS = ("factor", "probability", "attempts")


def impairment_of(fault: Fault, effect: Effect = "bandwidth", *counters: str) -> Impairment:
    return Impairment(
        name=f"{fault.text} {fault.node.name}",
        effect=effect,
        factor=fault.number("factor", 0.5, 0.001, 1),
        direction=cast(Direction, fault.choice("direction", "both", "send", "receive")),
        probability=fault.number("probability", 1, 0, 1),
        attempts_left=fault.whole("attempts", 1, 1, 10**6) if "attempts" in fault.values else None,
        counters=counters,
    )


def _on_port(effect: Effect, *counters: str) -> Callable[[Fault], None]:
    return lambda fault: fault.port.impairments.append(impairment_of(fault, effect, *counters))


def _once_per_leaf(fault: Fault, impairments: list[Impairment]) -> None:
    """Two of the named nodes may share the leaf."""
    if not any(known.name.startswith(fault.text + " ") for known in impairments):
        impairments.append(impairment_of(fault))


def _leaf_uplink_slow(fault: Fault) -> None:
    require_uplink_traffic(fault)
    _once_per_leaf(fault, fault.cable.leaf.uplink_impairments)


def _routing_collision(fault: Fault) -> None:
    if len(fault.nodes) != 2:
        fault.refuse("name exactly two nodes")
    impairment = impairment_of(fault)
    first, second = fault.nodes
    sends_first = fault.node.name == first
    if impairment.direction != ("receive" if sends_first else "send"):
        impairment.rail = fault.port.rail if fault.part else None
        route = (first, second) if sends_first else (second, first)
        fault.model.route_impairments.setdefault(route, []).append(impairment)


def _gpudirect_slow(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.port.impairments.append(impairment_of(fault, "gpudirect"))


def _hca_staged(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.model.staged_ports.add(fault.port)


def _on_gpu_node(impairments: Callable[[Fault], list[Impairment]]) -> Callable[[Fault], None]:
    def apply(fault: Fault) -> None:
        fault.require(fault.node.fitted_gpus, "a GPU")
        impairments(fault).append(impairment_of(fault))

    return apply


def _link_errors(fault: Fault) -> None:
    fault.cable.raw_ber, fault.cable.effective_ber = "4E-5", "2E-9"
    fault.port.impairments.append(impairment_of(fault, "bandwidth", "symbol_error", "port_rcv_errors"))


def _flow_control_off(fault: Fault) -> None:
    port = fault.port_with("ethernet")
    if fault.choice("at", "port", "switch") == "switch":
        fault.cable.leaf.pauses = False
        return
    fault.netdev.qos.lossless = frozenset()
    port.impairments.append(impairment_of(fault, "bandwidth", "packet_seq_err", "out_of_sequence"))


CAUSES = {
    "hca-slow": Cause("port", "Less bandwidth, and no other sign", _on_port("bandwidth"), _KEYS),
    "hca-latency": Cause("port", "Latency is divided by the factor", _on_port("latency"), _KEYS),
    "leaf-slow": Cause(
        "port",
        "Slows all traffic through the leaf that the port is cabled to",
        lambda fault: _once_per_leaf(fault, fault.cable.leaf.impairments),
        _KEYS,
    ),
    "leaf-uplink-slow": Cause(
        "port", "Slows only that leaf's traffic with other leaves", _leaf_uplink_slow, _KEYS
    ),
    "fabric-routing-collision": Cause(
        "port",
        "Slows traffic between the two nodes named; without a part, on every rail",
        _routing_collision,
        _KEYS,
    ),
    "gpudirect-slow": Cause("port", "Slows only transfers of GPU memory", _gpudirect_slow, _KEYS),
    "nccl-hca-staged": Cause("port", "NCCL uses no GPUDirect on this port", _hca_staged),
    "gpus-hidden-from-jobs": Cause(
        "gpu",
        "nvidia-smi shows it, but a job's ranks do not",
        lambda fault: fault.model.gpus_hidden_from_jobs.add(fault.gpu),
    ),
    "nvlink-slow": Cause(
        "node",
        "Slows NCCL between the node's GPUs",
        _on_gpu_node(lambda fault: fault.node.nvlink_impairments),
        STRENGTH_KEYS,
    ),
    "nccl-node-slow": Cause(
        "node",
        "Slows only NCCL jobs that join this node with others",
        _on_gpu_node(lambda fault: fault.node.nccl_network_impairments),
        STRENGTH_KEYS,
    ),
    "mpi-slow": Cause(
        "node",
        "Slows only `osu_bw`",
        lambda fault: fault.node.mpi_impairments.append(impairment_of(fault)),
        STRENGTH_KEYS,
    ),
    "benchmark-hangs": Cause("port", "Transfers never end", _on_port("hang"), _KEYS[1:]),
    "link-flap": Cause(
        "port", "The link drops under load, and counts it", _on_port("bandwidth", "link_downed"), _KEYS
    ),
    "link-errors": Cause(
        "port", "A high bit error rate, and error counters that rise under load", _link_errors, _KEYS
    ),
    "roce-flow-control-off": Cause(
        "port",
        "PFC is off, and packets are lost under load; with `at=switch`, only when many send to one",
        _flow_control_off,
        (*_KEYS, "at"),
    ),
}
