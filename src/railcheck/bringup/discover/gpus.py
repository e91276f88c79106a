"""The profile, and what the draft expects of the GPUs."""

from collections.abc import Mapping, Sequence
from functools import partial

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.layout import Layout
from railcheck.bringup.discover.majority import by_half, usual, usual_number
from railcheck.bringup.discover.soft_roce import is_soft_roce
from railcheck.bringup.discover.survey import GPU_CLASS, NVSWITCH_CLASS, nvidia_devices
from railcheck.inventory.profiles import PROFILES
from railcheck.judge.facts import Node, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.gpu import is_model
from railcheck.judge.facts.nvidia import other_vendor
from railcheck.tools import topology


def gpu_count(nodes: Sequence[Node]) -> int:
    return int(usual_number(node.expect.gpus for node in nodes) or 0)


def gpu_platform(nodes: Sequence[Node], layout: Layout, remarks: Remarks) -> tuple[str | None, Entries]:
    """The profile, and the keys of `expect` that it does not give."""
    count = gpu_count(nodes)
    models = {node.name: if_known(partial(_models, node)) for node in nodes}
    model = usual(models.values())
    _note_differences(nodes, count, models, remarks)
    if not count:
        return None, [("gpus", 0)]
    if model is None:
        remarks.checks.append(
            "nvidia-smi works on no node, so the rails are not paired with GPUs and there is no profile. "
            "Install and load the driver, then discover again."
        )
        return None, [("gpus", count)]
    whole = [node for node in nodes if node.expect.gpus == count and models[node.name] == model]
    if by_half(nvidia_devices(node.evidence.record, GPU_CLASS) > count for node in whole):
        remarks.checks.append(f"The PCI bus has more GPUs than the {count} that nvidia-smi shows. Why?")
    linked = _showing_nvlinks(whole, remarks)
    in_rack = by_half(node.is_grace and any(gpu.status.fabric_state for gpu in node.gpus) for node in whole)
    has_nvswitch = in_rack or (count > 4 and by_half(map(_has_nvswitch, linked)))
    is_one_model = len({gpu.name for gpu in whole[0].gpus}) == 1 if whole else False
    entries: Entries = []
    if in_rack or (has_nvswitch and by_half(map(_is_managed_from_outside, whole))):
        entries.append(("fabric_manager", False))
    for name, profile in PROFILES.items():
        given = profile.expect
        if has_nvswitch and is_one_model and given.gpus == count and is_model(model, given.gpu_model or ""):
            own = entries if given.fabric_manager is None else []
            return name, own + _distance(whole, layout, given.gpu_hca_distance, remarks)
    entries.append(("gpus", count))
    if is_one_model:
        entries.append(("gpu_model", model))
    else:
        remarks.checks.append(f"The nodes have {model} together, so no GPU model is expected.")
    if has_nvswitch:
        entries.append(("nvswitch", True))
    if nvlinks := usual_number(if_known(partial(_nvlinks, node, has_nvswitch)) for node in linked):
        entries.append(("nvlinks", nvlinks))
    _ask_for_limits(count, has_peers=len(nodes) > 1 and bool(layout.rails), remarks=remarks)
    return None if has_nvswitch else "pcie", entries + _distance(whole, layout, None, remarks)


def _note_differences(
    nodes: Sequence[Node], count: int, models: Mapping[str, str | None], remarks: Remarks
) -> None:
    model = usual(models.values())
    for node in nodes:
        remarks.compare(node.name, "the number of GPUs", node.expect.gpus, count)
        if count and node.expect.gpus:
            remarks.compare(node.name, "the GPU model", models[node.name], model)
    for vendor in filter(None, {other_vendor(node.evidence.record.files) for node in nodes}):
        remarks.checks.append(
            f"railcheck does not support {vendor}'s GPUs, and tests only hosts and network."
        )


def gpudirect(nodes: Sequence[Node], layout: Layout, remarks: Remarks) -> Entries:
    """Off only where the hardware has none. A missing module or build is for the site to mend."""
    if not (gpu_count(nodes) and layout.rails):
        return []
    if is_soft_roce(layout):
        remarks.checks.append("gpudirect is off, as Soft-RoCE cannot reach GPU memory.")
        return [("gpudirect", False)]
    if by_half("GeForce" in (if_known(partial(_models, node)) or "") for node in nodes):
        remarks.checks.append("gpudirect is off, as GeForce GPUs have no GPUDirect RDMA.")
        return [("gpudirect", False)]
    if by_half(if_known(partial(_lacks_gpudirect, node)) for node in nodes):
        remarks.checks.append(
            "GPUDirect is not ready, which a run fails. `railcheck setup` loads its module."
        )
    if by_half(if_known(partial(_has_perftest_without_cuda, node)) for node in nodes):
        remarks.checks.append("perftest was built without CUDA. A run is incomplete until it has CUDA.")
    return []


def _lacks_gpudirect(node: Node) -> bool:
    return node.gpudirect is None


def _has_perftest_without_cuda(node: Node) -> bool:
    return "--use_cuda" not in node.perftest_flags


def _models(node: Node) -> str | None:
    return " and ".join(sorted({gpu.name for gpu in node.gpus})) or None


def _showing_nvlinks(nodes: list[Node], remarks: Remarks) -> list[Node]:
    sound = [node for node in nodes if not any(gpu.obstacle for gpu in node.gpus)]
    if nodes and not sound:
        remarks.checks.append(
            "Every node has a GPU that is in MIG mode or needs a reset, which hides its NVLinks. "
            "Mend that, then discover again."
        )
    return sound or nodes


def _has_nvswitch(node: Node) -> bool:
    """The bus shows them also while MIG or a stopped Fabric Manager keeps the links down."""
    is_full_mesh = if_known(lambda: all(node.nvidia.topology.nvlinks.values()))
    return bool(is_full_mesh or nvidia_devices(node.evidence.record, NVSWITCH_CLASS))


def _is_managed_from_outside(node: Node) -> bool:
    """The GPUs of a container or a guest can join a fabric whose manager runs on the host."""
    manager = node.evidence.attempt(reads.FABRIC_MANAGER_VERSION.key)
    has_joined = all(gpu.status.fabric_state == "Completed" for gpu in node.gpus)
    return has_joined and manager is not None and manager.problem == "missing"


def _nvlinks(node: Node, has_nvswitch: bool) -> float | None:
    """Every GPU must have this many. Bridges may leave some GPUs with fewer by design, a switch never."""
    active = node.nvidia.active_nvlinks.values()
    return usual_number(active) if has_nvswitch else min(active, default=None)


def _ask_for_limits(gpus: int, *, has_peers: bool, remarks: Remarks) -> None:
    needed = {"limits.nccl_node_busbw": gpus > 1, "limits.nccl_fabric_busbw": has_peers}
    if limits := " and ".join(key for key, is_needed in needed.items() if is_needed):
        remarks.checks.append(
            f"No profile gives speeds for these GPUs. A run is incomplete until you give {limits}, "
            "in GB/s, from the contract."
        )


def _distance(nodes: Sequence[Node], layout: Layout, of_profile: str | None, remarks: Remarks) -> Entries:
    distances = [slot.usual.distances[gpu] for slot in layout.rails for gpu in slot.gpus]
    # A guest's topology is emulated, so it is no design to hold the nodes to.
    if not distances or by_half(node.is_virtual for node in nodes):
        return []
    farthest = topology.DISTANCES[max(distances)]
    if of_profile is not None:
        if max(distances) <= topology.distance(of_profile):
            return []
        remarks.checks.append(
            f"gpu_hca_distance is as found: a rail is as far as {farthest} from its GPU, where the profile "
            f"expects {of_profile}. Unless that is the design, remove the key."
        )
    return [("gpu_hca_distance", farthest)]
