"""Ways in which a healthy cluster can differ. None of them may fail a check."""

from typing import cast

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.causes.gpu import log_past_xid
from railcheck.simulator.model.build import fit_spare_card
from railcheck.simulator.model.network import Leaf
from railcheck.simulator.model.node import LLDPAD_TOOLS, LLDPD_TOOLS, MFT_TOOLS, MSTFLINT_TOOLS, Card
from railcheck.simulator.model.pcie import Aer


def _dmabuf_only(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.node.modules.discard("nvidia_peermem")


def _spare_card(fault: Fault) -> Card:
    return fit_spare_card(fault.node, 1, Leaf("frontend01", "ethernet", 0, port_rates=[100]))


def _unused_port_down(fault: Fault) -> None:
    _spare_card(fault).ports[0].cable = None


def _undeclared_port_active(fault: Fault) -> None:
    _spare_card(fault)


def _bonded(fault: Fault) -> None:
    if fault.port.bond_size == 1:
        fault.refuse("name the HCA mlx5_bond_N in the inventory, which makes it a bond with no fault needed")


def _lldpad(fault: Fault) -> None:
    fault.node.missing_tools = fault.node.missing_tools - LLDPAD_TOOLS | LLDPD_TOOLS


def _unnamed_switch(fault: Fault) -> None:
    for port in fault.node.rails:
        if port.cable:
            port.cable.leaf.named = False


def _mstflint(fault: Fault) -> None:
    fault.node.missing_tools = fault.node.missing_tools - MSTFLINT_TOOLS | MFT_TOOLS


def _inbox_driver(fault: Fault) -> None:
    fault.node.versions.ofed = None
    fault.node.missing_tools.add("ofed_info")


def _gid_index_differs(fault: Fault) -> None:
    fault.port_with("ethernet").first_address_gid = 4


def _acs_off_path(fault: Fault) -> None:
    card = _spare_card(fault)
    card.ports[0].cable = None
    root, _, downstream, _ = card.functions[0].chain
    root.acs = downstream.acs = True


def _aer_blind(fault: Fault) -> None:
    fault.node.tree.aer = cast(Aer, fault.choice("how", "masked", "unreported", "absent"))


def _partial_mesh(fault: Fault) -> None:
    fault.require(
        len(fault.node.fitted_gpus) > 2 and not fault.node.nvswitch, "over two GPUs without NVSwitch"
    )
    for gpu in fault.node.fitted_gpus:
        gpu.nvlinks = gpu.nvlinks or 4


CAUSES = {
    "dmabuf-without-peermem": Cause("node", "GPUDirect works through dma-buf alone", _dmabuf_only),
    "unused-port-down": Cause("node", "An undeclared HCA without a cable", _unused_port_down),
    "undeclared-port-active": Cause("node", "An undeclared HCA with a link", _undeclared_port_active),
    "bonded-hca": Cause(
        "port", "Changes nothing: an HCA named `mlx5_bond_N` is a bond of two ports already", _bonded
    ),
    "lldpad": Cause("node", "lldpad in place of lldpd", _lldpad),
    "unnamed-switch": Cause(
        "node", "Its leaves give only a chassis id or GUID, and no name", _unnamed_switch
    ),
    "mstflint": Cause("node", "mstflint in place of MFT", _mstflint),
    "inbox-driver": Cause(
        "node", "The kernel's own RDMA driver, without `ofed_info`; name all nodes", _inbox_driver
    ),
    "gid-index-differs": Cause("port", "The RoCE v2 GID is at index 5, not 3", _gid_index_differs),
    "acs-off-path": Cause("node", "ACS on bridges that no rail's traffic crosses", _acs_off_path),
    "aer-blind": Cause(
        "node",
        "The kernel counts no corrected PCIe error; `how` is `masked`, `unreported` or `absent`",
        _aer_blind,
        ("how",),
    ),
    "partial-nvlink-mesh": Cause(
        "node", "NVLink bridges join the GPUs in pairs; name all nodes", _partial_mesh
    ),
    "no-cublas": Cause(
        "node",
        "No cuBLAS, so the burn uses its own kernel",
        lambda fault: setattr(fault.node, "has_cublas", False),
    ),
    "gpu-operator": Cause(
        "node",
        "Fabric Manager runs in the driver's container, and is no unit of systemd",
        lambda fault: setattr(fault.node, "fabric_manager_in_container", True),
    ),
    "no-libcuda": Cause(
        "node",
        "Only containers have CUDA's driver library, so the GPU suite is not made",
        lambda fault: setattr(fault.node, "has_libcuda", False),
    ),
    "application-xid": Cause(
        "gpu", "Xid 13, which a program caused", lambda fault: log_past_xid(fault, 13), ("hours_ago",)
    ),
}
