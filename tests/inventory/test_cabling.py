from ipaddress import ip_interface

import pytest

from railcheck.inventory.model import Cable

PLAN = """\
node,hca,switch,port
gpu01,mlx5_0,leaf0,Eth1/1
gpu01,mlx5_1,leaf1,Eth1/1
gpu02,mlx5_0,leaf0,Eth1/2
gpu02,mlx5_1,leaf1,Eth1/2
"""
ROUTED = """\
node,hca,switch,port,address,gateway
gpu01,mlx5_0,leaf0,1,10.1.0.1/31,10.1.0.0
gpu01,mlx5_1,leaf1,1,10.0.1.1,
gpu02,mlx5_0,leaf0,2,10.1.0.3/31,10.1.0.2
gpu02,mlx5_1,leaf1,2
"""
NO_SUBNET = {", subnet: 10.0.0.0/24": ""}


@pytest.mark.parametrize(
    "plan",
    [
        PLAN,
        *(PLAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(PLAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n,,,\n", ",note\n", ",,\n")),
        "\ufeff" + PLAN,
        "Cabling; hall 2, rev. 3\n\n" + PLAN,
        "sep=;\n" + PLAN.replace(",", ";"),
        PLAN.replace("node,hca,switch,port", "Host Name,HCA,Switch,Switch Port"),
        PLAN.replace("gpu01", "GPU01.pod.example").replace("mlx5_1", "MLX5_1:1"),
        PLAN + "node,hca,switch,port\n#gpu03,mlx5_0,leaf0,Eth1/3\n",
    ],
)
def test_exports_of_the_same_plan(site, plan):
    cables = [port.cable for node in site.load(plan=plan).nodes.values() for port in node.rails]
    assert cables == [Cable(f"leaf{rail}", f"Eth1/{node}") for node in (1, 2) for rail in (0, 1)]


def test_addresses(site):
    routed, switched = site.load(edit=NO_SUBNET, plan=ROUTED).nodes["gpu01"].rails
    assert routed.cable == Cable("leaf0", "1", ip_interface("10.1.0.1/31"), "10.1.0.0")
    assert switched.cable.address == ip_interface("10.0.1.1/24")


def test_other_hcas_need_no_row(site):
    edit = {"nodes:": "  other_hcas: [{hca: mlx5_1, port: 2}]\nnodes:"}
    nodes = site.load(edit=edit, plan=PLAN + "gpu02,mlx5_1:2,store,7\n").nodes
    assert [node.other_ports[0].cable for node in nodes.values()] == [None, Cable("store", "7")]


def test_the_digest_covers_the_plan(site):
    assert site.load(plan=PLAN).sha256 != site.load(plan=PLAN.replace("Eth1/2", "Eth1/3")).sha256


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gpu02,", "gpu09,", "4: node: 'gpu09' is not in the inventory."),
        ("gpu02,mlx5_1", ",mlx5_1", "5: node: the cell is empty."),
        ("gpu02,mlx5_1", "gpu02,eth9", "5: hca: gpu02 has no declared port 'eth9', only: mlx5_0, mlx5_1."),
        ("gpu02,mlx5_1", "gpu02,mlx5_0", "5: hca: gpu02 mlx5_0 is already on line 4."),
        (
            "leaf1,Eth1/2",
            "LEAF1.example,Ethernet1/1",
            "5: port: LEAF1.example Ethernet1/1 is already on line 3.",
        ),
        ("leaf1,Eth1/2", "leaf1", "5: port: the cell is empty."),
        ("leaf1,Eth1/2", "leaf1,02-Jan", "5: port: '02-Jan' looks like a date."),
        ("leaf1,Eth1/2", "leaf,1,Eth1/2", "5: more cells than the header has."),
        ("leaf0,Eth1/2", 'leaf0,"Eth1/2', "4: port: 'Eth1/2\\ngpu02,mlx5_1,leaf1,Eth1/2' has a line break"),
        ("gpu02,", "#", "1: no row for mlx5_[0-1] of gpu02. Add one for every rail port."),
        ("switch,", "socket,", "1: no column is headed switch."),
        (
            "switch,port",
            "switch,port,switch port",
            "1: port: 'port' and 'switch port' could each be this column.",
        ),
    ],
)
def test_bad_row(site, old, new, message):
    (refusal,) = site.refusal(plan=PLAN.replace(old, new)).splitlines()
    assert refusal.startswith(f"plan.csv:{message}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10.1.0.3/31", "10.1.0.3", "4: address: '10.1.0.3' has no prefix length."),
        ("10.1.0.3/31", "dhcp", "4: address: 'dhcp' is not an IP address."),
        ("10.1.0.3/31,10.1.0.2", "10.1.0.1/31", "4: address: 10.1.0.1 is already on line 2."),
        ("10.1.0.3/31,10.1.0.2", "", "1: address: none for mlx5_0 of gpu02."),
        ("10.1.0.2", "10.1.0.4", "4: gateway: '10.1.0.4' is not a neighbour of 10.1.0.3/31."),
        ("10.0.1.1", "10.0.2.1", "3: address: '10.0.2.1' is outside the rail's subnet, 10.0.1.0/24."),
    ],
)
def test_bad_address(site, old, new, message):
    (refusal,) = site.refusal(edit=NO_SUBNET, plan=ROUTED.replace(old, new)).splitlines()
    assert refusal.startswith(f"plan.csv:{message}")


def test_a_short_name_that_fits_two_nodes(site):
    refusal = site.refusal(edit={"gpu[01-02]": "gpu01.a,gpu01.b,gpu02"}, plan=PLAN)
    assert refusal == "plan.csv:2: node: 'gpu01' could be gpu01.a or gpu01.b. Write the full name."


def test_switches_that_differ_only_in_domain(site):
    refusal = site.refusal(plan=PLAN.replace("leaf0", "leaf.a").replace("leaf1", "leaf.b"))
    assert refusal.startswith(
        "plan.csv:3: switch: 'leaf.b' and 'leaf.a' on line 2 differ only after the first dot"
    )


def test_a_thousand_nodes(site):
    rails = "".join(f"    - {{hca: mlx5_{r}, netdev: e{r}, subnet: 10.0.{r}.0/24}}\n" for r in range(2, 8))
    rows = "".join(f"n{n},mlx5_{r},leaf{n // 32}-{r},Eth1/{n % 32}\n" for n in range(1024) for r in range(8))
    edit = {"nodes:": rails + "nodes:", "gpu[01-02]": "n[0-1023]"}
    nodes = site.load(edit=edit, plan="node,hca,switch,port\n" + rows).nodes
    assert nodes["n1023"].rails[7].cable == Cable("leaf31-7", "Eth1/31")
