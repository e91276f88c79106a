"""The profile, the GPUs and the versions that most nodes have."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from glob import escape

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.layout import Layout
from railcheck.bringup.discover.majority import by_half, usual, usual_number
from railcheck.bringup.discover.survey import MPIRUN, NCCL_TESTS
from railcheck.inventory.profiles import PROFILES
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.software import VERSION_READERS
from railcheck.judge.static.gpus import is_model
from railcheck.tools import topology


def gpu_platform(nodes: Sequence[Node], layout: Layout, remarks: Remarks) -> tuple[str | None, Entries]:
    """The profile, and the keys of `expect` that it does not give."""
    count = int(usual_number(node.expect.gpus for node in nodes) or 0)
    models = {node.name: if_known(partial(_model, node)) for node in nodes}
    model = usual(models.values())
    for node in nodes:
        remarks.compare(node.name, "the number of GPUs", node.expect.gpus, count)
        if count and node.expect.gpus:
            remarks.compare(node.name, "the GPU model", models[node.name], model)
    if not count:
        return None, [("gpus", 0)]
    if model is None:
        remarks.checks.append(
            "nvidia-smi works on no node, so the rails are not paired with GPUs and there is no profile. "
            "Install and load the driver, then discover again."
        )
        return None, [("gpus", count)]
    whole = [node for node in nodes if node.expect.gpus == count and models[node.name] == model]
    has_nvswitch = count > 4 and by_half(if_known(partial(_is_full_mesh, node)) for node in whole)
    for name, profile in PROFILES.items():
        given = profile.expect
        if has_nvswitch and given.gpus == count and is_model(model, given.gpu_model or ""):
            return name, _distance(layout, given.gpu_hca_distance, remarks)
    remarks.checks.append(
        "No profile fits these GPUs. Give limits.nccl_node_busbw, in GB/s, from the contract."
    )
    entries: Entries = [("gpus", count), ("gpu_model", model)]
    if nvlinks := usual_number(if_known(partial(_nvlinks, node)) for node in whole):
        entries += [("nvswitch", has_nvswitch), ("nvlinks", nvlinks)]
    return None if has_nvswitch else "pcie", entries + _distance(layout, None, remarks)


def versions(nodes: Sequence[Node], remarks: Remarks) -> Entries:
    entries: Entries = []
    for component in VERSION_READERS:
        found = {node.name: node.software.get(component) for node in nodes}
        if by_half(found.values()) and (version := usual(found.values())):
            entries.append((component, escape(version)))  # The inventory takes patterns.
            for name, own in found.items():
                remarks.compare(name, f"the {component} version", own, version)
    return entries


def firmware(nodes: Sequence[Node], layout: Layout, remarks: Remarks) -> Entries:
    by_board = defaultdict(list)
    for node in nodes:
        for port in (node.port(s.seen[node.name].label) for s in layout.declared if node.name in s.seen):
            if port.board_id and port.firmware:
                by_board[port.board_id].append((node.name, port.label, port.firmware))
    versions = {board: usual(version for *_, version in ports) or "" for board, ports in by_board.items()}
    for board, ports in by_board.items():
        for name, label, version in ports:
            remarks.compare(name, f"the firmware of {label}", version, versions[board])
    return (
        [("hca_firmware", {board: escape(version) for board, version in versions.items()})]
        if versions
        else []
    )


def nccl(nodes: Sequence[Node], remarks: Remarks) -> Entries:
    entries: Entries = []
    if folder := usual(_folder_of(node, NCCL_TESTS) for node in nodes):
        entries.append(("bin_dir", folder))
    else:
        remarks.checks.append(
            "nccl-tests is not under /opt or /usr/local. Unless it is on PATH, give nccl.bin_dir."
        )
    is_on_path = by_half(node.software.get("mpi") for node in nodes)
    if not is_on_path and (home := usual(_folder_of(node, MPIRUN) for node in nodes)):
        entries.append(("mpi_home", home))
    return entries


def _folder_of(node: Node, program: str) -> str | None:
    paths = [path for path in node.evidence.record.links if path.endswith(f"/{program}")]
    return max(paths).removesuffix(f"/{program}") if paths else None


def _model(node: Node) -> str | None:
    return " and ".join(sorted({gpu.name for gpu in node.gpus})) or None


def _is_full_mesh(node: Node) -> bool:
    return all(node.nvidia.topology.nvlinks.values())


def _nvlinks(node: Node) -> float | None:
    return usual_number(node.nvidia.active_nvlinks.values())


def _distance(layout: Layout, of_profile: str | None, remarks: Remarks) -> Entries:
    distances = [slot.usual.distances[gpu] for slot in layout.rails for gpu in slot.gpus]
    if not distances:
        return []
    farthest = topology.DISTANCES[max(distances)]
    if of_profile is None:
        return [("gpu_hca_distance", farthest)]
    if max(distances) > topology.distance(of_profile):
        remarks.checks.append(
            f"A rail is as far as {farthest} from its GPU, and the profile expects {of_profile}. "
            f"If that is the design, set expect.gpu_hca_distance to {farthest}."
        )
    return []
