import json
from ipaddress import ip_interface
from types import SimpleNamespace

import pytest

from railcheck.bringup.errors import BringupError
from railcheck.bringup.setup import run
from railcheck.simulator.cluster import SimulatedCluster


@pytest.fixture
def setup(tmp_path):
    def on(cluster, *, apply=True, nodes=None, answer=True, inventory=None):
        inventory, lines = inventory or cluster.model.inventory, []
        arguments = cluster, inventory, inventory.select("--nodes", nodes), lines.append
        reports = tmp_path / "reports"
        earlier = set(reports.glob("*"))
        if apply:
            code = run.set_up(*arguments, confirm=lambda _: answer, reports=reports, simulated=True)
        else:
            code = run.dry_run(*arguments)
        records = [json.loads(path.read_text()) for path in set(reports.glob("*")) - earlier]
        return SimpleNamespace(code=code, said="\n".join(lines), record=records[0] if records else None)

    return on


def state(cluster):
    return {
        (node.name, port.netdev.name): (port.netdev.up, port.netdev.mtu, *map(str, port.addresses))
        for node in cluster.model.compute_nodes
        for port in node.ports
    }


def addresses(cluster, netdev="eth0"):
    return {node: " ".join(values[2:]) for (node, name), values in state(cluster).items() if name == netdev}


def give(cluster, node, *held):
    cluster.model.set_addresses(cluster.model.node(node).rails[0].netdev, tuple(map(ip_interface, held)))


def two_rails(*subnets):
    return {"rails": [{"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": s} for n, s in enumerate(subnets)]}


def test_a_dry_run_shows_folded_commands_and_changes_nothing(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory("gpu[01-16]")))
    before = state(cluster)
    result = setup(cluster, apply=False)

    assert (result.code, result.record, state(cluster)) == (0, None, before)
    assert result.said.startswith(
        "gpu[01-16]\n  eth0 MTU: 1500 -> 4200\n    sudo ip link set dev eth0 mtu 4200\n"
    )
    assert "none -> 10.1.0.1/24 ... 10.1.0.16/24\n    sudo ip address replace ADDRESS dev eth1" in result.said
    assert "Will not survive a reboot" in result.said
    assert len(result.said.splitlines()) < 20


def test_apply_configures_records_and_then_has_nothing_to_do(make_inventory, unconfigure, setup):
    inventory = make_inventory()
    cluster = unconfigure(SimulatedCluster(inventory))
    first, second = setup(cluster), setup(cluster)

    assert state(cluster) == state(SimulatedCluster(inventory))
    assert first.code == 0
    assert first.record["finished"]
    changes = {(c["node"], c["setting"]): (c["before"], c["after"]) for c in first.record["changes"]}
    assert changes["gpu02", "eth1 MTU"] == ("1500", "4200")
    assert changes["gpu02", "eth1 address"] == ("none", "10.1.0.2/24")
    assert (second.code, second.record, second.said) == (0, None, "Nothing to change on gpu[01-03].")


def test_no_means_no(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory()))
    before = state(cluster)
    assert setup(cluster, answer=False).code == 1
    assert state(cluster) == before


def test_only_apply_claims_and_only_the_chosen_nodes(make_inventory, unconfigure, setup):
    cluster, claimed = unconfigure(SimulatedCluster(make_inventory())), set()
    exchange = cluster.exchange
    cluster.exchange = lambda batches: (
        claimed.update(n for n, b in batches.items() if b.claim) or exchange(batches)
    )
    setup(cluster, apply=False)
    assert claimed == set()
    assert setup(cluster, nodes="gpu02").code == 0
    assert claimed == {"gpu02"}
    assert addresses(cluster) == {"gpu01": "", "gpu02": "10.0.0.2/24", "gpu03": ""}


@pytest.mark.parametrize(
    ("fault", "command"),
    [
        ("peermem-missing", "modprobe nvidia_peermem"),
        ("module-missing", "modprobe ib_uverbs"),
        ("driver-not-loaded", "modprobe nvidia"),
        ("fabric-manager-not-running", "systemctl enable --now nvidia-fabricmanager"),
        ("link-mode-pending", "-y set LINK_TYPE_P1=2"),
        ("duplicate-ip", "ip address del 10.0.0.1/24 dev eth0"),
    ],
)
def test_a_fault_is_mended_once(make_inventory, setup, fault, command):
    cluster = SimulatedCluster(make_inventory("gpu[01-02]", gpus=8), faults=[f"{fault}@gpu02"])
    result = setup(cluster)
    assert result.code == 0, result.said
    assert f"{command}\n" in result.said
    assert {change["node"] for change in result.record["changes"]} == {"gpu02"}
    assert setup(cluster).said == "Nothing to change on gpu[01-02]."


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("tool-missing@gpu02:tool=lldpctl", "Run: sudo apt-get install lldpd"),
        ("tool-missing@gpu02:tool=perftest", "Run: sudo apt-get install perftest"),
        ("tool-missing@gpu02:tool=nvidia-smi", "Run: sudo apt-get install nvidia-open"),
        ("tool-missing@gpu02:tool=mlxconfig", "Run: sudo apt-get install mstflint"),
        ("fabric-manager-version-mismatch@gpu02", "install nvidia-fabricmanager-550=550.90.07-1"),
        ("hca-missing@gpu02/mlx5_1", "mlx5_1: the HCA is missing"),
        ("port-down@gpu02", "mlx5_0 has no link"),
        ("hca-names-differ@gpu02", "eth0 belongs to mlx5_1"),
        ("sudo-missing@gpu02", "needs root"),
    ],
)
def test_what_cannot_be_changed_is_reported(make_inventory, setup, fault, message):
    result = setup(SimulatedCluster(make_inventory("gpu[01-02]", gpus=8), faults=[fault]))
    assert (result.code, result.record) == (1, None)
    assert result.said.startswith("Setup cannot fix:\n  gpu02: ")
    assert message in result.said


@pytest.mark.parametrize("variation", ["dmabuf-without-peermem", "lldpad", "mstflint", "unused-port-down"])
def test_a_healthy_variation_is_left_alone(make_inventory, setup, variation):
    result = setup(SimulatedCluster(make_inventory(), faults=[f"{variation}@gpu02"]))
    assert (result.code, result.said) == (0, "Nothing to change on gpu[01-03].")


def test_link_mode_is_set_on_every_declared_card_and_waits_for_a_reboot(make_inventory, setup):
    inventory = make_inventory(fabric={"other_hcas": [{"hca": "mlx5_8", "link_layer": "infiniband"}]})
    faults = [f"link-mode-wrong@gpu02/mlx5_{n}" for n in (0, 1, 8)]
    cluster = SimulatedCluster(inventory, faults=faults)
    first, second = setup(cluster), setup(cluster)

    modes = [port.next_link_layer for port in cluster.model.node("gpu02").ports]
    assert modes == ["ethernet", "ethernet", "infiniband"]
    assert "Needs a reboot, which setup never does: mlx5_[0-1,8] link mode on gpu02" in first.said
    assert (first.code, second.code, second.record) == (1, 1, None)
    assert "Reboot the node, then run setup again" in second.said


def test_lldp_is_set_through_the_daemon_that_the_node_has(make_inventory, setup):
    cluster = SimulatedCluster(make_inventory(), faults=["lldpad@gpu03"])
    stopped, by_mac, with_lldpad = (node.settings for node in cluster.model.compute_nodes)
    stopped.lldpd_running, by_mac.lldpd_port_ids, with_lldpad.lldpad_disabled = False, "macaddress", {"eth1"}
    assert setup(cluster).code == 0
    assert (stopped.lldpd_running, by_mac.lldpd_port_ids, with_lldpad.lldpad_disabled) == (
        True,
        "ifname",
        set(),
    )


def test_a_refused_command_is_reported(make_inventory, unconfigure, setup):
    result = setup(unconfigure(SimulatedCluster(make_inventory(fabric={"mtu": 12000}))))
    assert result.code == 1
    assert "gpu[01-03]: eth0 MTU: `ip link set dev eth0 mtu 12000` failed: Error: mtu greater" in result.said
    assert {change["setting"] for change in result.record["changes"] if not change["done"]} == {
        "eth0 MTU",
        "eth1 MTU",
    }


@pytest.mark.parametrize("when", ["", ":after=3"], ids=["dead", "dies"])
def test_a_dead_node_does_not_stop_the_others(make_inventory, unconfigure, setup, when):
    cluster = unconfigure(SimulatedCluster(make_inventory(), faults=[f"node-unreachable@gpu02{when}"]))
    result = setup(cluster)
    assert result.code == 10
    assert list(result.record["unanswered"]) == ["gpu02"]
    assert addresses(cluster) == {"gpu01": "10.0.0.1/24", "gpu02": "", "gpu03": "10.0.0.3/24"}


@pytest.mark.parametrize("nodes", ["gpu07,gpu12", "gpu12,gpu00,gpu09.pod2.example,gpu07"])
def test_addresses_do_not_depend_on_the_other_nodes(make_inventory, unconfigure, setup, nodes):
    cluster = unconfigure(SimulatedCluster(make_inventory(nodes)))
    setup(cluster)
    expected = {"gpu07": 7, "gpu12": 12, "gpu00": 254, "gpu09.pod2.example": 9}
    assert addresses(cluster) == {name: f"10.0.0.{expected[name]}/24" for name in nodes.split(",")}


def test_a_valid_address_is_kept_and_shared_ones_are_parted(make_inventory, setup):
    cluster = SimulatedCluster(make_inventory("gpu[01-04]"))
    give(cluster, "gpu02", "10.0.0.1/24", "172.20.0.2/16")
    give(cluster, "gpu03", "10.0.0.77/24")
    give(cluster, "gpu04", "10.1.0.44/24")
    assert setup(cluster).code == 0
    assert list(addresses(cluster).values()) == [
        "10.0.0.1/24",
        "172.20.0.2/16 10.0.0.2/24",
        "10.0.0.77/24",
        "10.0.0.4/24",
    ]


def test_names_without_numbers_are_fine_while_they_have_addresses(make_inventory, setup):
    assert setup(SimulatedCluster(make_inventory("alpha,beta"))).code == 0


def test_rails_in_one_subnet_get_distinct_addresses_and_no_arp_flux(make_inventory, unconfigure, setup):
    inventory = make_inventory("gpu[01-02]", fabric=two_rails("10.0.0.0/24", "10.0.0.0/24"))
    cluster = unconfigure(SimulatedCluster(inventory, faults=["arp-flux@gpu[01-02]"]))
    assert setup(cluster).code == 0
    assert [values[2] for values in state(cluster).values()] == [f"10.0.0.{n}/24" for n in (1, 2, 3, 4)]
    assert cluster.model.node("gpu02").sysctl["net.ipv4.conf.eth1.arp_ignore"] == "1"


@pytest.mark.parametrize("setting", ["rp_filter", "arp_filter"])
@pytest.mark.parametrize("is_new", [False, True])
def test_filtered_rails_in_one_subnet_get_a_table_each(make_inventory, unconfigure, setup, setting, is_new):
    inventory = make_inventory("gpu[01-02]", fabric=two_rails("10.0.0.0/24", "10.0.0.0/24"))
    cluster = SimulatedCluster(inventory, faults=[f"reverse-path-filter@gpu02:setting={setting}"])
    result = setup(unconfigure(cluster) if is_new else cluster)

    assert result.code == 0, result.said
    loose, strict = cluster.model.compute_nodes
    assert loose.settings.rules == []
    assert [rule["table"] for rule in strict.settings.rules] == ["4700", "4701"]
    assert setup(cluster).record is None


def test_ipv6_rails(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory(fabric=two_rails("fd00::/64", "fd01::/64"))))
    assert setup(cluster).code == 0
    assert addresses(cluster, "eth1")["gpu03"] == "fd01::3/64"


def test_routed_rails_take_address_and_gateway_from_the_plan(routed_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(routed_inventory))
    assert setup(cluster).code == 0

    host = cluster.model.node("gpu02").settings
    assert addresses(cluster, "eth1")["gpu02"] == "10.1.0.5/31"
    assert {"dst": "default", "gateway": "10.1.0.4", "dev": "eth1", "table": "4701"} in host.routes
    assert host.rules == [{"src": "10.0.0.5", "table": "4700"}, {"src": "10.1.0.5", "table": "4701"}]
    assert {route["dev"] for route in host.routes if "table" not in route} == {"mgmt0"}
    assert setup(cluster).record is None


def test_the_sites_own_routes_are_enough(routed_inventory, setup):
    assert setup(SimulatedCluster(routed_inventory)).said == "Nothing to change on gpu[01-03]."


@pytest.mark.parametrize(
    ("nodes", "subnet", "message"),
    [
        ("gpu[01-03]", "10.1.0.0/30", r"10.1.0.0/30 has 2 addresses for 3 ports; use a larger subnet"),
        ("gpu01,gpu300", "10.1.0.0/24", "gpu300: the number in the name is too large for 10.1.0.0/24"),
        ("gpu01,spare", "10.1.0.0/24", "spare: the name has no number.*cabling CSV"),
        ("r[1-2]n01", "10.1.0.0/24", r"r\[1-2\]n01: would share the address 10.1.0.1.*cabling CSV"),
    ],
)
def test_addresses_that_cannot_work_stop_everything(
    make_inventory, unconfigure, setup, nodes, subnet, message
):
    cluster = unconfigure(SimulatedCluster(make_inventory(nodes, fabric=two_rails("10.0.0.0/16", subnet))))
    before = state(cluster)
    with pytest.raises(BringupError, match=message):
        setup(cluster)
    assert state(cluster) == before


def test_an_address_held_outside_the_selection_is_not_given_out(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory()))
    give(cluster, "gpu01", "10.0.0.2/24")
    with pytest.raises(BringupError, match=r"gpu02: needs 10\.0\.0\.2, which eth0 of gpu01 holds"):
        setup(cluster, nodes="gpu02")


def test_a_routed_rail_makes_up_no_address(make_inventory, unconfigure, setup):
    rows = ["gpu01,mlx5_0,leaf,swp1,10.0.0.9/31,10.0.0.8", "gpu02,mlx5_0,leaf,swp2,,"]
    inventory = make_inventory("gpu[01-02]", fabric=two_rails("10.0.0.0/24"), cabling=rows)
    with pytest.raises(BringupError, match="gpu02: mlx5_0 is on a routed rail, but has no address"):
        setup(unconfigure(SimulatedCluster(inventory)))


@pytest.mark.parametrize("transport", ["ssh", "local"])
def test_the_connections_own_interface_is_never_touched(make_inventory, setup, transport):
    faults = ["mtu-mismatch-hosts@gpu02/mlx5_0", "mtu-mismatch-hosts@gpu02/mlx5_1", "link-mode-pending@gpu02"]
    cluster = SimulatedCluster(make_inventory(transport=transport), faults=faults)
    node = cluster.model.node("gpu02")
    if transport == "ssh":
        node.settings.login_address = "10.0.0.2"
    else:
        node.settings.routes[0]["dev"] = "eth0"
    result = setup(cluster)

    assert result.code == 1
    assert "gpu02: eth0 MTU stays 1500, not 4200: mlx5_0 carries railcheck's own connection" in result.said
    assert [port.netdev.mtu for port in node.rails] == [1500, 4200]
    assert node.rails[0].next_link_layer == "infiniband"


def test_a_subnet_that_would_capture_the_connection_is_refused(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory(fabric=two_rails("10.0.0.0/24", "10.254.0.0/24"))))
    result = setup(cluster)
    assert result.code == 1
    assert "gpu[01-03]: eth1 gets no address: 10.254.0.0/24 overlaps" in result.said
    assert set(addresses(cluster, "eth1").values()) == {""}


def test_an_undeclared_interface_is_never_touched(make_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(make_inventory()))
    assert setup(cluster, inventory=make_inventory(fabric=two_rails("10.0.0.0/24"))).code == 0
    assert state(cluster)["gpu01", "eth1"] == (False, 1500)


def test_nothing_changes_unless_it_can_be_recorded(make_inventory, unconfigure, setup, tmp_path):
    cluster = unconfigure(SimulatedCluster(make_inventory()))
    before = state(cluster)
    (tmp_path / "reports").write_text("")
    with pytest.raises(BringupError, match="cannot write the record"):
        setup(cluster)
    assert state(cluster) == before


def test_the_connections_address_is_not_given_to_another_node(routed_inventory, unconfigure, setup):
    cluster = unconfigure(SimulatedCluster(routed_inventory))
    give(cluster, "gpu01", "10.0.0.5/31")
    cluster.model.node("gpu01").settings.login_address = "10.0.0.5"
    with pytest.raises(BringupError, match=r"gpu02: needs 10\.0\.0\.5, which eth0 of gpu01 holds"):
        setup(cluster)
