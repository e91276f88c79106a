"""What must hold between keys that are each valid alone."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from railcheck.inventory.defaults import overlay
from railcheck.inventory.entry_terms import written_at
from railcheck.inventory.model import NodeSpec
from railcheck.inventory.problems import KeyPath, Problems, quoted
from railcheck.inventory.ranges import expand, fold
from railcheck.inventory.schema import RDMA_MTUS, Container, Document, Excluded, Fabric, OutOfScope, Waiver

_NO_GPU_COUNT = "pcie does not say how many GPUs a node has. Add expect.gpus."
_LIMITS_OF_A_RUN = {"evidence_age_days", "baseline_tolerance_pct", "leaf_load_pct"}


def check_blanks(blank: Iterable[KeyPath], problems: Problems) -> None:
    """A key without a value counts as left out, except where that guess could hide a failure."""
    for key in blank:
        match key:
            case ("limits", _, *_) | ("nodes", _, "limits", _, *_):
                problems.add(key, "no value. Give one, or write null to turn the limit off.")
            case ("waivers" | "out_of_scope", _, "nodes" | "hca"):
                problems.add(key, "no value. Give one, or remove the key to cover all.")


def check_settings(document: Document, problems: Problems) -> None:
    _check_mtu(document.fabric, ("fabric", "mtu"), problems)
    for index, entry in enumerate(document.nodes):
        if entry.fabric and entry.fabric.model_fields_set & {"link_layer", "mtu"}:
            _check_mtu(overlay(document.fabric, entry.fabric), ("nodes", index, "fabric"), problems)
        for key in entry.limits.model_fields_set & _LIMITS_OF_A_RUN if entry.limits else ():
            problems.add(
                ("nodes", index, "limits", key), "it holds for the whole run. Give it at the top level."
            )
    if document.nccl.launcher == "kubernetes" and document.nccl.kubernetes is None:
        problems.add(("nccl", "launcher"), "kubernetes needs an image. Add nccl.kubernetes.image.")
    _check_tools(document, problems)
    for index, path in enumerate(document.site_checks):
        if not os.path.exists(path):
            problems.add(
                ("site_checks", index), f"{path} does not exist. Paths are relative to the inventory."
            )


def _check_mtu(fabric: Fabric, key: KeyPath, problems: Problems) -> None:
    if fabric.link_layer == "infiniband" and fabric.mtu not in RDMA_MTUS:
        problems.add(
            key,
            f"{fabric.mtu} is not an RDMA MTU, which is what InfiniBand needs here. "
            "Write 256, 512, 1024, 2048 or 4096, as ibv_devinfo shows it.",
        )


def _check_tools(document: Document, problems: Problems) -> None:
    """Whether the launcher can reach the programs where they are."""
    container, nccl = document.container, document.nccl
    if nccl.launcher == "direct" and nccl.osu_bw:
        problems.add(
            ("nccl", "osu_bw"), "osu_bw needs MPI, which the launcher direct does not start. Remove it."
        )
    if document.node_pods and container:
        problems.add(("container",), "the pods already run transport.kubernetes.image. Remove container.")
    elif document.node_pods and nccl.launcher in ("mpirun", "slurm"):
        problems.add(("nccl", "launcher"), f"{nccl.launcher} cannot start ranks in the pods. Write direct.")
    elif container:
        _check_container(container, document, problems)


def _check_container(container: Container, document: Document, problems: Problems) -> None:
    launcher, runtime = document.nccl.launcher, container.runtime
    has_jobs = (
        document.expect.gpus
        or document.nccl.osu_bw
        or any(each.profile or (each.expect and each.expect.gpus) for each in document.nodes)
    )
    starts_ranks = runtime == "apptainer" or (runtime, launcher) == ("enroot", "slurm")
    if has_jobs and launcher in ("mpirun", "slurm") and not starts_ranks:
        problems.add(
            ("container",),
            f"{launcher} cannot start ranks inside {runtime}'s containers. Write nccl.launcher: direct, "
            "or use Slurm's pyxis with the runtime enroot.",
        )
    if runtime == "enroot" and (container.pull or "://" in container.image):
        problems.add(
            ("container", "image"), "enroot starts only a local image. Make one with `enroot import`."
        )
    if runtime == "apptainer" and "://" in container.image and not container.pull:
        problems.add(("container", "image"), "apptainer would pull this. Give a file, or add pull: true.")


def check_rails(document: Document, nodes: Mapping[str, NodeSpec], problems: Problems) -> None:
    users: defaultdict[KeyPath, list[NodeSpec]] = defaultdict(list)
    for index, entry in enumerate(document.nodes):
        own = [nodes[name] for name in expand(entry.name)]
        users[written_at(document, index, "fabric", "rails")] += own
        if entry.profile == "pcie" and not own[0].expect.gpus:
            problems.add(("nodes", index, "profile"), _NO_GPU_COUNT)
    if document.profile == "pcie" and not any(node.expect.gpus for node in nodes.values()):
        problems.add(("profile",), _NO_GPU_COUNT)
    for key, own in users.items():
        gpus = max(node.expect.gpus for node in own)
        for index, rail in enumerate((own[0].own_platform or document).fabric.rails):
            if rail.gpu and max(rail.gpu) >= gpus:
                problems.add(
                    (*key, index, "gpu"),
                    f"there is no GPU {max(rail.gpu)}, as expect.gpus is {gpus}. "
                    "Count GPUs from 0, or set expect.gpus or a profile.",
                )
            ports = [port for node in own if (port := node.rails[index]).link_layer == "ethernet"]
            if any(port.netdev is None for port in ports):
                advice = "Add netdev, as `rdma link` shows it."
                problems.add((*key, index), f"an Ethernet rail needs its interface. {advice}")
            if ports and rail.subnet is None and document.cabling is None:
                advice = "Add subnet, or a cabling plan with an address column."
                problems.add((*key, index), f"an Ethernet rail needs addresses. {advice}")


def check_nvlink_domains(nodes: Mapping[str, NodeSpec], problems: Problems) -> None:
    sizes = Counter(node.nvlink_domain for node in nodes.values())
    most = {node.nvlink_domain: node.expect.nvlink_domain_nodes for node in nodes.values()}
    for domain, size in sizes.items():
        if domain and size > (most[domain] or size):
            names = fold(name for name, node in nodes.items() if node.nvlink_domain == domain)
            problems.add(
                ("nodes",),
                f"{names} would be one NVLink domain, which has at most {most[domain]} nodes. "
                "Give each entry its rack, or its nvlink_domain.",
            )


def check_exemptions(document: Document, nodes: Mapping[str, NodeSpec], problems: Problems) -> None:
    for index, item in enumerate(document.out_of_scope):
        _covered_nodes(item, ("out_of_scope", index), nodes, problems)
    for index, waiver in enumerate(document.waivers):
        covered = _covered_nodes(waiver, ("waivers", index), nodes, problems)
        if waiver.hca is None or not covered:
            continue
        declared = dict.fromkeys(name for node in covered for p in node.ports for name in (p.hca, p.label))
        if waiver.hca not in declared:
            problems.add(
                ("waivers", index, "hca"),
                f"{quoted(waiver.hca)} is not declared here. The nodes have: "
                f"{', '.join(declared) or 'none'}.",
            )


def excluded_nodes(document: Document, nodes: Mapping[str, NodeSpec], problems: Problems) -> dict[str, str]:
    """The reason for each, in the order of `nodes`."""
    reasons: dict[str, list[str]] = {}
    for index, entry in enumerate(document.excluded):
        for node in _covered_nodes(entry, ("excluded", index), nodes, problems):
            reasons.setdefault(node.name, []).append(entry.reason)
    if reasons.keys() == nodes.keys():
        problems.add(("excluded",), "every node is excluded. Leave at least one to test.")
    if (login := document.nccl.login_node) in reasons:
        problems.add(("nccl", "login_node"), f"{login} is excluded, so it is not contacted. Name another.")
    return {name: "; ".join(dict.fromkeys(reasons[name])) for name in nodes if name in reasons}


def _covered_nodes(
    item: Waiver | OutOfScope | Excluded, key: KeyPath, nodes: Mapping[str, NodeSpec], problems: Problems
) -> list[NodeSpec]:
    try:
        names = list(nodes) if item.nodes is None else expand(item.nodes)
    except ValueError as error:
        problems.add((*key, "nodes"), str(error))
        return []
    if unknown := [name for name in names if name not in nodes]:
        problems.add(
            (*key, "nodes"), f"{quoted(fold(unknown))} is not under nodes. Choose from {quoted(fold(nodes))}."
        )
    return [nodes[name] for name in names if name in nodes]
