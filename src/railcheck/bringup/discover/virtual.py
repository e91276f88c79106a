"""The checks that a virtual machine cannot make. Only the user may put them out of scope."""

from collections.abc import Sequence

from railcheck.bringup.discover.draft import Remarks
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.tools import topology

_REASON = "a virtual machine does not show it"


def out_of_scope(guests: Sequence[Node], *, excuse: bool, remarks: Remarks) -> list[dict[str, object]]:
    """`guests` are the virtual machines, viewed through the draft."""
    hidden = dict.fromkeys(check for node in guests for check in _hidden_from(node))
    if not hidden:
        return []
    names = fold(node.name for node in guests)
    if excuse:
        remarks.checks.append(f"The PCIe checks of {names} are out of scope. Make them on the hypervisor.")
        return [{"check": check, "nodes": names, "reason": _REASON} for check in hidden]
    remarks.checks.append(
        f"A virtual machine does not show its PCIe links and settings, so a run of {names} is incomplete. "
        "To put those checks out of scope, discover again with --virtual-machines."
    )
    return []


def _hidden_from(node: Node) -> list[str]:
    has_cards, has_gpus = any(port.pci for port in node.ports), node.expect.gpus > 0
    checks = {
        "test_pcie_link": has_cards,
        "test_pcie_errors": has_cards,
        "test_hca_names": has_cards and node.rails,
        "test_gpu_pcie_link": has_gpus,
        "test_gpu_pcie_errors": has_gpus,
        "test_iommu": has_gpus,
        "test_acs": has_gpus and node.rails and node.expect.gpudirect,
        "test_gpu_distance": if_known(lambda: _hides_pcie_switches(node)),
    }
    return [check for check, is_hidden in checks.items() if is_hidden]


def _hides_pcie_switches(node: Node) -> bool:
    """Some hypervisors copy them, and the distance can then be checked."""
    limit = topology.distance(node.expect.gpu_hca_distance or "SYS")
    return any(
        topology.distance(node.nvidia.topology.relation(gpu, port.spec.hca)) > limit
        for port in node.rails
        for gpu in port.spec.gpus
    )
