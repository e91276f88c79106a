"""Each fault fails the faulty part's own check, with this message, and no other."""

import pytest
from support.static_suite import infiniband, rails, roce, routed, run, suite

INVENTORIES = {
    "roce": roce,
    "infiniband": infiniband,
    "b200": lambda: roce(profile="hgx-b200"),
    "pcie": lambda: roce(profile="pcie", expect={"gpus": 4}),
    "dcgm": lambda: roce(dcgm_level=1),
    "qos": lambda: roce(expect={"qos": {"trust": "dscp", "pfc": [3]}}),
    "trust": lambda: roce(expect={"qos": {"trust": "dscp"}}, fabric={"traffic_class": None}),
    "one subnet": lambda: roce(fabric={"rails": rails(subnet="10.0.0.0/24")}),
    "routed": routed,
    "partition": lambda: infiniband(
        fabric={"rails": [{"hca": "mlx5_0", "gpu": 0, "pkey": 0x10}]}, cabling=None
    ),
    "storage": lambda: roce(
        fabric={"other_hcas": [{"hca": "mlx5_8", "link_layer": "infiniband", "rate_gbps": 100}]}
    ),
    "host": lambda: roce(
        expect={"cpu_model": "*8480*", "cpus": 224, "nvmes": 4, "bios": "1.5.*", "power_limit_w": 500}
    ),
    "many DIMMs": lambda: roce(expect={"dimms": 96, "memory_gib": 3072}),
    "versions": lambda: roce(expect={"driver": "550.90.07", "hca_firmware": {"MT_0000000838": "28.43.1014"}}),
}

# Inventory, fault, the check that fails, its message, and its cause where that is not the fault's name.
TABLE = """
roce | version-mismatch@gpu02:of=kernel | test_version[gpu02-kernel]
    kernel version is 5.14.0-119-generic, but 3 of 4 nodes have 5.15.0-119-generic
roce | version-mismatch@gpu02:of=ofed | test_version[gpu02-ofed]
    OFED version is 24.09-1.1.4.0, but 3 of 4 nodes have 24.10-1.1.4.0
roce | inbox-driver@gpu02 | test_version[gpu02-ofed] | version-mismatch
    OFED version is in-box, but 3 of 4 nodes have 24.10-1.1.4.0
roce | version-mismatch@gpu02:of=driver | test_version[gpu02-driver]
    driver version is 550.89.07, but 3 of 4 nodes have 550.90.07
versions | version-mismatch@gpu02:of=driver | test_version[gpu02-driver]
    driver version is 550.89.07, expected 550.90.07
roce | version-mismatch@gpu02:of=cuda | test_version[gpu02-cuda]
    CUDA version is 12.3, but 3 of 4 nodes have 12.4
roce | version-mismatch@gpu02:of=nccl | test_version[gpu02-nccl] | nccl-version-mismatch
    NCCL version is 2.20.5, but 3 of 4 nodes have 2.21.5
roce | version-mismatch@gpu02:of=perftest | test_version[gpu02-perftest] | perftest-version-mismatch
    perftest version is 6.22, but 3 of 4 nodes have 6.23
roce | version-mismatch@gpu02:of=mpi | test_version[gpu02-mpi]
    MPI version is Open MPI 4.0.7, but 3 of 4 nodes have Open MPI 4.1.7
roce | version-mismatch@gpu02/gpu1:of=vbios | test_version[gpu02-vbios]
    VBIOS version is 96.00.99.00.01 and 96.01.99.00.01, but 3 of 4 nodes have 96.00.99.00.01
roce | version-mismatch@gpu02/mlx5_1:of=firmware | test_hca_firmware[gpu02-mlx5_1]
    firmware of board MT_0000000838 is 28.42.1014, but 7 of 8 ports have 28.43.1014
versions | version-mismatch@gpu02/mlx5_1:of=firmware | test_hca_firmware[gpu02-mlx5_1]
    firmware of board MT_0000000838 is 28.42.1014, expected 28.43.1014
roce | module-missing@gpu02:module=ib_uverbs | test_kernel_modules[gpu02]
    kernel modules are not loaded: ib_uverbs
roce | module-missing@gpu02:module=mlx5_ib | test_kernel_modules[gpu02]
    kernel modules are not loaded: mlx5_ib
b200 | module-missing@gpu02:module=ib_umad | test_kernel_modules[gpu02] | nvlink5-ib-modules-missing
    kernel modules are not loaded: ib_umad
roce | driver-not-loaded@gpu02 | test_nvidia_driver[gpu02]
    the NVIDIA driver is not loaded
roce | driver-library-mismatch@gpu02 | test_nvidia_driver[gpu02]
    the NVIDIA libraries do not match the loaded driver, 550.90.07
roce | peermem-missing@gpu02 | test_gpudirect_driver[gpu02]
    nvidia_peermem is not loaded, and dma-buf needs the open GPU kernel modules on Linux 5.12 or later
roce | fabric-manager-not-running@gpu02 | test_fabric_manager[gpu02]
    nvidia-fabricmanager is inactive
roce | fabric-manager-version-mismatch@gpu02 | test_fabric_manager[gpu02]
    Fabric Manager is 550.89.07, but the driver is 550.90.07
roce | memlock-limit@gpu02 | test_memlock[gpu02]
    locked memory is limited to 65536 KiB for the login
roce | cpu-wrong@gpu02 | test_cpu_count[gpu02]
    the number of CPUs is 112, but 3 of 4 like nodes have more, mostly 224
host | cpu-wrong@gpu02 | test_cpu_count[gpu02]
    the number of CPUs is 112, below the limit of 224 (expect.cpus)
roce | cpu-wrong@gpu02:of=model | test_cpu_model[gpu02]
    CPU model is Intel(R) Xeon(R) Gold 6430, but 3 of 4 nodes have Intel(R) Xeon(R) Platinum 8480+
host | cpu-wrong@gpu02:of=model | test_cpu_model[gpu02]
    CPU model is Intel(R) Xeon(R) Gold 6430, expected *8480*
many DIMMs | dimm-missing@gpu02 | test_dimms[gpu02]
    the number of DIMMs is 95, below the limit of 96 (expect.dimms)
roce | nvme-missing@gpu02 | test_nvme_count[gpu02]
    the number of NVMe disks is 7, but 3 of 4 like nodes have more, mostly 8
host | nvme-missing@gpu02 | test_nvme_count[gpu02]
    the number of NVMe disks is 3, below the limit of 4 (expect.nvmes)
roce | version-mismatch@gpu02:of=bios | test_bios[gpu02]
    BIOS version is 2.0.4, but 3 of 4 nodes have 2.1.4
host | version-mismatch@gpu02:of=bios | test_bios[gpu02]
    BIOS version is 1.4.1, expected 1.5.*
roce | clock-unsynchronised@gpu02 | test_clock[gpu02]
    the clock follows no time source
roce | clock-unsynchronised@gpu02:offset_s=2 | test_clock[gpu02]
    the clock's offset is 2000 ms, above the limit of 100 ms
roce | machine-check@gpu02 | test_machine_checks[gpu02]
    the kernel log of the last 24 hours has: mce: [Hardware Error]: Machine check events logged
roce | memory-errors@gpu02 | test_machine_checks[gpu02]
    the kernel log of the last 24 hours has: EDAC MC1: 1 UE memory read error on CPU_SrcID#0_MC#1_Chan#0
roce | hca-health@gpu02/mlx5_1 | test_hca_health[gpu02]
    the kernel log of the last 24 hours has: mlx5_core 0000:22:00.0: Health issue observed, High temperature
roce | nvme-reset@gpu02 | test_nvme_resets[gpu02]
    the kernel log of the last 24 hours has: nvme nvme2: I/O 239 QID 1 timeout, reset controller
roce | gpu-power-capped@gpu02/gpu1 | test_gpu_power_limit[gpu02]
    GPU 1: its power limit is 200 W, expected 700 W
host | gpu-power-capped@gpu02/gpu1:watts=450 | test_gpu_power_limit[gpu02]
    GPU 1: its power limit is 450 W, expected 500 W
roce | gpu-too-hot@gpu02/gpu1:when=always | test_gpu_temperature[gpu02]
    GPU 1: it is at 91 C, above the limit of 75 C
roce | hbm-errors@gpu02/gpu1:kind=earlier | test_corrected_ecc[gpu02]
    GPU 1: 9000000 corrected ECC errors since the driver was loaded, above the limit of 10000
roce | gpu-missing@gpu02/gpu0 | test_gpu_count[gpu02]
    GPU count is 1, expected 2
roce | gpu-off-bus@gpu02/gpu1 | test_gpu_count[gpu02]
    the GPU at 0000:21:00.0 has fallen off the bus
roce | gpu-model-wrong@gpu02/gpu1 | test_gpu_model[gpu02]
    GPU 1: model is NVIDIA H800, expected H100
roce | gpu-ecc-errors@gpu02/gpu1 | test_ecc[gpu02]
    GPU 1: 2 uncorrectable ECC errors since the driver was loaded
roce | hbm-row-remap@gpu02/gpu1:state=pending | test_row_remap[gpu02]
    GPU 1: a row remap is pending
roce | hbm-row-remap@gpu02/gpu1:state=failed | test_row_remap[gpu02]
    GPU 1: a row remap has failed
roce | hbm-row-remap@gpu02/gpu1:state=channel | test_row_remap[gpu02]
    GPU 1: the repair of a memory channel is pending
roce | hbm-row-remap@gpu02/gpu1:state=impossible | test_row_remap[gpu02]
    GPU 1: its memory cannot be repaired
roce | gpu-needs-reset@gpu02/gpu1 | test_gpu_recovery[gpu02]
    GPU 1: GPU Recovery Action is Reset
roce | gpu-needs-reset@gpu02/gpu1:state=silent | test_gpu_recovery[gpu02]
    GPU 1: nvidia-smi prints 'Unknown Error' in place of its values
roce | inforom-corrupt@gpu02/gpu1 | test_inforom[gpu02]
    GPU 1: its InfoROM is corrupt
roce | mig-enabled@gpu02/gpu1 | test_gpu_modes[gpu02]
    GPU 1: MIG mode is on, which turns NVLink off and splits the GPU
dcgm | compute-mode@gpu02/gpu1 | test_gpu_modes[gpu02]
    GPU 1: compute mode is Prohibited, so no program can use it
roce | gpu-xid@gpu02/gpu1:code=74 | test_xid[gpu02]
    the kernel log of the last 24 hours has Xid 74 on GPU 1
roce | gpu-xid@gpu02/gpu1:code=79 | test_xid[gpu02] | gpu-off-bus
    the kernel log of the last 24 hours has Xid 79 on GPU 1
roce | gpu-thermal-throttle@gpu02/gpu1:when=always | test_slowdown[gpu02]
    GPU 1: HW Slowdown, HW Thermal Slowdown
roce | nvlink-down@gpu02/gpu1 | test_nvlinks[gpu02]
    GPU 1: 17 NVLinks are active, expected 18
pcie | partial-nvlink-mesh@gpu[01,03,04] | test_nvlink_pattern[gpu02] | nvlink-down
    the number of NVLinks between GPUs 0 and 1 is 0, but 3 of 4 nodes have 4
roce | fabric-state-bad@gpu02/gpu1 | test_fabric_state[gpu02]
    GPU 1: fabric state is Completed, status Insufficient Resources
roce | fabric-state-bad@gpu02/gpu1:of=health | test_fabric_state[gpu02]
    GPU 1: fabric health is Unhealthy, fabric bandwidth is Degraded
dcgm | dcgm-setting@gpu02/gpu1 | test_dcgm[gpu02]
    DCGM's software test failed: Persistence mode for GPU 1 is disabled.
dcgm | dcgm-failed@gpu02/gpu1 | test_dcgm[gpu02]
    DCGM's software test failed: A memory mismatch was detected on GPU 1
roce | pcie-downtrain@gpu02/mlx5_1 | test_pcie_link[gpu02-mlx5_1]
    the PCIe link from 0000:20:01.0 to 0000:22:00.0 runs at 32 GT/s x4, though both ends can do 32 GT/s x16
roce | pcie-downtrain@gpu02/mlx5_1:gen=3,hop=bridge | test_pcie_link[gpu02-mlx5_1]
    the PCIe link from 0000:1e:01.0 to 0000:1f:00.0 runs at 8 GT/s x16, though both ends can do 32 GT/s x16
storage | pcie-downtrain@gpu02/mlx5_8 | test_pcie_link[gpu02-mlx5_8]
    the PCIe link from 0000:34:00.0 to 0000:35:00.0 runs at 16 GT/s x4, though both ends can do 16 GT/s x16
roce | pcie-errors@gpu02/mlx5_1 | test_pcie_errors[gpu02-mlx5_1]
    0000:22:00.0 has 48211 corrected PCIe errors, above the limit of 100
roce | gpu-pcie-downtrain@gpu02/gpu1 | test_gpu_pcie_link[gpu02]
    GPU 1: its PCIe link is x4, though both ends can do x16
roce | pcie-errors@gpu02/gpu1:kind=fatal,count=2 | test_gpu_pcie_errors[gpu02]
    GPU 1: 0000:21:00.0 has 2 uncorrectable PCIe errors
roce | acs-enabled@gpu02/mlx5_1 | test_acs[gpu02]
    ACS redirects GPU-to-HCA traffic on 0000:20:01.0
roce | iommu-translating@gpu02 | test_iommu[gpu02]
    the IOMMU translates DMA for 4 GPUs and HCAs
roce | gpu-nic-affinity-wrong@gpu02/mlx5_1 | test_gpu_distance[gpu02-mlx5_1]
    the path to GPU 1 is SYS, expected PXB or nearer
roce | hca-names-differ@gpu02/mlx5_1 | test_hca_names[gpu02]
    eth2 belongs to mlx5_1, not to mlx5_0
infiniband | hca-names-differ@gpu02/mlx5_1 | test_hca_names[gpu02]
    mlx5_0 is at 0000:22:00.0, which is mlx5_1 on the other nodes
roce | hca-missing@gpu02/mlx5_1 | test_link_mode[gpu02-mlx5_1]
    the node has no RDMA device and port of this name
roce | link-mode-wrong@gpu02/mlx5_1 | test_link_mode[gpu02-mlx5_1]
    link mode is infiniband, expected ethernet
infiniband | link-mode-wrong@gpu02/mlx5_1 | test_link_mode[gpu02-mlx5_1]
    link mode is ethernet, expected infiniband
roce | link-mode-pending@gpu02/mlx5_1 | test_link_mode_after_reboot[gpu02-mlx5_1]
    link mode after the next boot is infiniband, expected ethernet
roce | port-down@gpu02/mlx5_1 | test_port_state[gpu02-mlx5_1]
    the port is DOWN (Polling)
infiniband | port-down@gpu01/mlx5_0 | test_port_state[gpu01-mlx5_0]
    the port is DOWN (Polling)
storage | port-down@gpu02/mlx5_8 | test_port_state[gpu02-mlx5_8]
    the port is DOWN (Polling)
infiniband | no-subnet-manager@gpu02/mlx5_1 | test_port_state[gpu02-mlx5_1]
    the port is INIT (LinkUp): no subnet manager
partition | pkey-index-wrong@gpu02/mlx5_0:key=absent | test_port_state[gpu02-mlx5_0]
    the port is not a full member of partition 0x8010
roce | link-rate-below-design@gpu02/mlx5_1 | test_link_rate[gpu02-mlx5_1]
    link rate is 200 Gb/s, below the limit of 400 Gb/s
roce | link-errors@gpu02/mlx5_1 | test_link_quality[gpu02-mlx5_1]
    effective BER is 2e-09, above the limit of 1e-12 (default: Oracle's oci-dr-hpc link check)
roce | dirty-optics@gpu02/mlx5_1 | test_link_quality[gpu02-mlx5_1]
    lane 1 receives -2.9 dBm, 4.61 dB less than the best lane, above the limit of 2 dB
roce | ip-address-wrong@gpu02/mlx5_1 | test_ip_address[gpu02-mlx5_1]
    eth3 has 172.31.229.49/16, expected one in 10.0.1.0/24
routed | ip-address-wrong@gpu02/mlx5_1 | test_ip_address[gpu02-mlx5_1]
    eth3 has 172.31.229.49/16, expected 10.0.1.3/31
roce | mtu-mismatch-hosts@gpu02/mlx5_1 | test_mtu[gpu02-mlx5_1]
    MTU is 1500, expected 4200
infiniband | mtu-mismatch-hosts@gpu02/mlx5_1 | test_mtu[gpu02-mlx5_1]
    RDMA MTU is 2048, expected 4096
roce | mtu-path-too-small@gpu02/mlx5_1 | test_path_mtu[gpu02-mlx5_1]
    the rail's other ports answer small pings, but none of 4200 bytes
roce | gid-index-wrong@gpu02/mlx5_1 | test_roce_gid[gpu02-mlx5_1]
    the port has no RoCE v2 GID for its address on eth3
one subnet | arp-flux@gpu02 | test_arp_flux[gpu02]
    eth2, eth3 may answer ARP for other ports in 10.0.0.0/24: arp_ignore is not 1 or 2
one subnet | reverse-path-filter@gpu02 | test_reverse_path[gpu02]
    eth3: rp_filter=1 drops what comes from 10.0.0.0/24, since replies would leave by eth2
roce | roce-traffic-class-wrong@gpu02/mlx5_1 | test_qos[gpu02-mlx5_1]
    traffic class 106 (DSCP 26) goes to priority 0, but PFC is on for priority 3
trust | roce-traffic-class-wrong@gpu02/mlx5_1 | test_qos[gpu02-mlx5_1]
    trust mode is pcp, expected dscp
qos | roce-flow-control-off@gpu02/mlx5_1 | test_qos[gpu02-mlx5_1]
    PFC is off, expected on for priority 3
roce | lldp-no-neighbour@gpu02/mlx5_1 | test_lldp_neighbour[gpu02-mlx5_1]
    eth3 hears no LLDP neighbour
infiniband | switch-link-degraded@gpu02/mlx5_1 | test_switch_links
    leaf0-1 port 33 to spine01 port 3 runs at 200 Gb/s (2x NDR), expected 400 Gb/s
"""
LINES = TABLE.strip().splitlines()
CASES = [(row.split(" | "), message.strip()) for row, message in zip(LINES[::2], LINES[1::2], strict=True)]


@pytest.mark.parametrize(("row", "message"), CASES, ids=[f"{row[0]}:{row[1]}" for row, _ in CASES])
def test_one_fault_fails_one_check(row, message):
    inventory, fault, check, *other_cause = row
    cause = other_cause[0] if other_cause else fault.partition("@")[0]
    result = run(INVENTORIES[inventory](), fault)
    assert result.failed == {check: (cause, message)}
    # Whatever cannot be checked is on the faulty node, for the same cause.
    node = check.partition("[")[2][:5]
    assert {name: why for name, why in result.unchecked.items() if node not in name or why != cause} == {}
    trail = result.results[check].trail
    assert trail.outputs or trail.files


def test_a_fault_trips_every_check():
    # These fail two ports at once, and have their tests in test_blame.py.
    in_pairs = {"test_ip_unique", "test_lldp_cabling", "test_infiniband_cabling"}
    tripped = {row[2].partition("[")[0] for row, _ in CASES} | in_pairs
    elsewhere = {"test_memory_size", "test_nvlink_clique", "test_imex"}  # test_host.py, test_platforms.py
    assert tripped | elsewhere == set(suite())
