"""What a virtual machine cannot see, and so is out of scope under `virtual_machines: true`."""

from railcheck.judge.checking import Failure, NotChecked

REASON = "a virtual machine does not show it"

HIDDEN_CHECKS = (
    "test_pcie_link",
    "test_pcie_errors",
    "test_gpu_pcie_link",
    "test_gpu_pcie_errors",
    "test_acs",
    "test_iommu",
    "test_gpu_distance",
    "test_hca_names",
    "test_link_mode_after_reboot",
    "test_link_quality",
    "test_soak_ber",
    "test_qos",
    "test_lldp_neighbour",
    "test_lldp_cabling",
    "test_infiniband_cabling",
    "test_switch_links",
)
"""Of the PCIe tree; and of the card's firmware and wire, which a virtual function does not reach."""

_UNSEEN = ("vm-hides-pcie-state", "tool-missing", "sudo-missing", "output-unreadable", "lldp-no-neighbour")


def is_hidden(check: str, error: BaseException | None) -> bool:
    """Whether the check ended so because it could not look. One that could is judged as anywhere."""
    return check in HIDDEN_CHECKS and isinstance(error, Failure | NotChecked) and error.cause in _UNSEEN
