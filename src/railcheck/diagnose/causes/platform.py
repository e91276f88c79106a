"""The server: PCIe, the IOMMU, and where its cards sit."""

from railcheck.diagnose.causes.cause import EVERYTHING, GPU_TRAFFIC, NCCL, Cause

CAUSES = {
    "acs-enabled": Cause(
        "PCIe ACS is on between GPU and HCA",
        "configuration",
        "node",
        "Turn ACS off in the BIOS, or clear it on each bridge named after every boot. Bare metal only.",
        GPU_TRAFFIC,
        ("setpci -s {acs_bridge} ECAP_ACS+0x6.w=0000",),
    ),
    "iommu-translating": Cause(
        "The IOMMU translates peer-to-peer DMA",
        "configuration",
        "node",
        "Add iommu=pt to the kernel command line and reboot.",
        GPU_TRAFFIC,
    ),
    "vm-flat-topology": Cause(
        "The virtual machine shows a flat PCIe topology",
        "configuration",
        "node",
        "Expose NUMA, pin the virtual CPUs, and give NCCL_TOPO_FILE with the guest's bus ids.",
        NCCL,
    ),
    "pcie-downtrain": Cause(
        "An HCA's PCIe link trained narrow or slow",
        "hardware",
        "hca",
        "Reset the card or reboot. If it comes back, reseat the card and its riser, then replace them.",
        EVERYTHING,
        ("mlxfwreset -d {pci} -l 3 reset",),
    ),
    "gpu-pcie-downtrain": Cause(
        "A GPU's PCIe link trained narrow or slow",
        "hardware",
        "gpu",
        "Reboot. If it comes back, have the GPU or its tray reseated.",
        GPU_TRAFFIC,
    ),
    "pcie-errors": Cause(
        "A PCIe link reports errors",
        "hardware",
        "hca",
        "Reseat the card and its riser. Replace them if the count rises again after a reboot.",
    ),
    "gpu-nic-affinity-wrong": Cause(
        "An HCA is far from its GPU",
        "configuration",
        "hca",
        "Check the rail's `gpu` and the card's slot. If both are right, ask the vendor for a BIOS fix.",
        GPU_TRAFFIC,
    ),
    "relaxed-ordering-forced": Cause(
        "The HCA's firmware forces relaxed ordering",
        "configuration",
        "hca",
        "Restore per_mkey and reboot, unless the server's vendor asks for this setting.",
        commands=("mlxconfig -d {pci} set PCI_WR_ORDERING=0",),
    ),
    "node-rebooted": Cause(
        "Node rebooted during the run",
        "hardware",
        "node",
        "Read the previous boot's kernel log and the BMC event log. Suspect power and cooling.",
        EVERYTHING,
    ),
}
