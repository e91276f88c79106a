"""What real machines showed, through the views and the checks."""

import json

from support.shared import shared_file
from support.static_suite import infiniband, judge, roce

from railcheck.judge.facts import Fleet, keys, reads
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Output


def printed(name):
    return Output((name,), 0, shared_file(name).read_text())


def sysfs(name):
    return dict(line.split(":", 1) for line in shared_file(name).read_text().splitlines() if ":" in line)


def outcomes(result, outcome):
    return {name.partition("[")[0] for name, each in result.results.items() if each.outcome == outcome}


def test_soft_roce_in_a_virtual_machine():
    rail = {"hca": "rxe0", "netdev": "eth1", "subnet": "192.168.50.0/24"}
    fabric = {"rate_gbps": 2.5, "rails": [rail]}
    inventory = roce(1, profile=None, expect={"gpus": 0}, fabric=fabric, cabling=None)
    files = sysfs("captures/soft-roce/sysfs-rxe.txt") | {
        keys.MODULES: "ib_core 1\nib_uverbs 1",
        keys.VENDOR: "QEMU",
    }
    outputs = {
        reads.INTERFACES.key: printed("captures/soft-roce/ip-addr.json"),
        reads.DEVINFO.key: printed("captures/soft-roce/ibv_devinfo-rxe.txt"),
        reads.LLDPD.key: printed("captures/soft-roce/lldpctl-json0.txt"),
    }
    result = judge(inventory, {"gpu01": NodeRecord(files, {}, outputs)})
    assert result.failed == {}
    assert outcomes(result, "not_checked") == {"test_version"}  # The capture has no versions.
    assert outcomes(result, "passed") == {
        *(
            "test_kernel_modules",
            "test_link_mode",
            "test_port_state",
            "test_link_rate",
            "test_lldp_neighbour",
        ),
        *("test_ip_address", "test_ip_unique", "test_mtu", "test_roce_gid"),
    }
    port = result.fleet.node("gpu01").rails[0]
    assert (port.gid_index, port.neighbour.switch, port.guid) == (1, "leaf01", "0x505400fffe000101")
    assert (port.pci, port.pcie_path, port.narrow_hops, port.local_cpus) == (None, [], [], "")
    assert port.error_counters == {"duplicate_request": 1, "link_downed": 0}


def test_the_sysfs_of_an_h100_server():
    listing = json.loads(shared_file("corpus/sysfs/class-infiniband-h100.json").read_text())
    record = NodeRecord({f"{keys.RDMA_DEVICES}/{path}": content for path, content in listing.items()})
    fabric = {"rails": [{"hca": f"mlx5_{n}"} for n in (0, 1, 4, 5, 6, 7, 8, 9)]}
    node = Fleet(infiniband(1, fabric=fabric, cabling=None), {"gpu01": record}).node("gpu01")
    assert {(port.is_active, port.link_layer, port.rate_gbps) for port in node.rails} == {
        (True, "infiniband", 400)
    }
    port = node.port("mlx5_0")
    assert (port.model, port.board_id, port.firmware) == ("ConnectX-7", "MT_0000000838", "28.41.1000")
    assert (port.error_counters["port_rcv_errors"], port.error_counters["roce_adp_retrans"]) == (14, 3)
    assert "port_xmit_wait" not in port.error_counters
    assert node.undeclared_active_ports == ["mlx5_bond_0"]


def test_one_h100_in_a_virtual_machine():
    inventory = roce(
        1, profile="pcie", expect={"gpus": 1, "gpu_model": "H100"}, fabric={"rails": []}, cabling=None
    )
    outputs = {
        reads.NVIDIA_SMI.key: printed("captures/gpu/smi-q.txt"),
        reads.TOPOLOGY.key: printed("captures/gpu/topo-m.txt"),
        reads.GPU_PROCESSES.key: printed("captures/gpu/compute-apps.txt"),
    }
    files = {f"/sys/bus/pci/devices/0000:00:06.0/{name}_link_width": "16" for name in ("current", "max")}
    links = {"/sys/bus/pci/devices/0000:00:06.0": "/sys/devices/pci0000:00/0000:00:06.0"}
    result = judge(inventory, {"gpu01": NodeRecord(files, links, outputs)})
    assert result.failed == {}
    assert outcomes(result, "passed") == {
        *(
            "test_nvidia_driver",
            "test_gpu_count",
            "test_gpu_model",
            "test_ecc",
            "test_row_remap",
            "test_slowdown",
            "test_gpu_recovery",
            "test_gpu_modes",
            "test_inforom",
            "test_corrected_ecc",
            "test_gpu_temperature",
            "test_gpu_power_limit",
        )
    }
    assert result.unchecked["test_gpu_pcie_link[gpu01]"] == "vm-hides-pcie-state"
    node = result.fleet.node("gpu01")
    assert (node.software["driver"], node.gpus[0].pci, node.gpu_processes) == (
        "580.178.04",
        "0000:00:06.0",
        [],
    )


def test_a_real_transceiver_is_within_the_limits():
    inventory = roce(1)
    port = f"{keys.RDMA_DEVICES}/mlx5_0/ports/1"
    files = {f"{port}/state": "4: ACTIVE", f"{port}/link_layer": "Ethernet"}
    outputs = {keys.mlxlink("mlx5_0"): printed("corpus/mlxlink/mft4.34-400g-dr4-module-counters.json")}
    result = judge(inventory, {"gpu01": NodeRecord(files, {}, outputs)})
    assert result.outcome("test_link_quality[gpu01-mlx5_0]") == "passed"
