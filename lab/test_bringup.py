"""`setup` and `discover` on real kernels, over SSH."""

import json
from pathlib import Path

import yaml

from lab.cluster import Lab
from lab.command import railcheck, railcheck_run
from lab.wiring import PORTS


def test_unconfigured_guests_go_through_setup_and_discover_to_accepted(lab: Lab, tmp_path: Path) -> None:
    inventory = lab.inventory(cabling=lab.cabling())
    with lab.unconfigured():
        proposed = yaml.safe_load(lab.discover(tmp_path).read_text())["fabric"]
        assert proposed == yaml.safe_load(inventory.read_text())["fabric"]

        assert railcheck("setup", inventory, "--apply", "--yes", cwd=tmp_path).returncode == 0
        again = railcheck("setup", inventory, "--apply", "--yes", cwd=tmp_path)
        assert (again.returncode, again.stdout) == (0, "Nothing to change on node[1-3].\n")

        (record,) = tmp_path.glob("reports/*-setup.json")
        changes = json.loads(record.read_text())["changes"]
        assert {c["setting"]: (c["before"], c["after"]) for c in changes if c["node"] == "node2"} == {
            "eth1 MTU": ("1500", "4200"),
            "eth1 link": ("down", "up"),
            "eth1 address": ("none", "192.168.50.2/24"),
            "eth2 MTU": ("1500", "4200"),
            "eth2 link": ("down", "up"),
            "eth2 address": ("none", "192.168.51.2/24"),
            "LLDP port ids": ("default", "ifname"),
        }
        for port in PORTS.values():
            lab.await_neighbour(port)
        # One run proves both: the guests are as `setup` left them, and the inventory is `discover`'s.
        expect_discovered_inventory_to_be_accepted(lab, tmp_path / "configured")


def expect_discovered_inventory_to_be_accepted(lab: Lab, folder: Path) -> None:
    folder.mkdir()
    draft = lab.discover(folder)
    draft.write_text(draft.read_text() + yaml.safe_dump({"limits": lab.limits()}))

    rows = (folder / "site-cabling.csv").read_text().splitlines()
    assert rows[1:] == [",".join(row.values()) for row in lab.cabling()]
    run = railcheck_run(draft, "-m", "fabric")
    assert run.verdict == ("accepted", 0)
    assert run.outcomes("test_lldp_cabling") == ["passed"] * len(PORTS)


def test_a_routed_rail_sends_through_its_gateway(lab: Lab, tmp_path: Path) -> None:
    gateway = {"address": PORTS["node1", "rxe0"].address, "gateway": "192.168.50.254"}
    rows = [row | dict.fromkeys(gateway, "") for row in lab.cabling()]
    rows[0] |= gateway
    command = ("setup", lab.inventory(cabling=rows), "--nodes=node1", "--apply", "--yes")
    try:
        assert railcheck(*command, cwd=tmp_path).returncode == 0
        assert "via 192.168.50.254 dev eth1" in lab.ssh("node1", "ip route get 10.9.9.9 from 192.168.50.11")
        assert railcheck(*command, cwd=tmp_path).stdout == "Nothing to change on node1.\n"
    finally:
        lab.ssh("node1", "sudo ip rule del table 4700; sudo ip route flush table 4700", check=False)


def test_the_interface_of_the_connection_is_left_alone(lab: Lab, tmp_path: Path) -> None:
    inventory = lab.inventory(fabric={"rails": [{"hca": "rxe0", "netdev": "eth0", "subnet": "10.9.0.0/24"}]})
    before = lab.ssh("node1", "ip -4 address show eth0")
    done = railcheck("setup", inventory, "--nodes=node1", "--apply", "--yes", cwd=tmp_path)
    assert done.returncode == 1
    assert "carries railcheck's own connection" in done.stdout
    assert lab.ssh("node1", "ip -4 address show eth0") == before
