import re

import pytest
from support.shared import CHECKOUT

from railcheck.simulator.faults import CAUSES, GROUPS, FaultError, inject

INFINIBAND = {"fabric": {"link_layer": "infiniband", "mtu": 4096}}
BOND_ON_A_SHARED_SUBNET = [
    {"hca": f"mlx5_bond_{n}", "netdev": f"bond{n}", "subnet": "10.0.0.0/24"} for n in (0, 1)
]
NVL72 = {
    "profile": "gb200-nvl72",
    "nodes": [{"name": "n[1-4]", "rack": "a"}],
    "fabric": {
        "rails": [{"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/24"} for n in range(4)]
    },
}
NEEDS = {
    **dict.fromkeys(
        ("no-subnet-manager", "switch-link-degraded", "switch-link-errors", "pkey-index-wrong"), INFINIBAND
    ),
    **{
        cause: {"fabric": {"rails": BOND_ON_A_SHARED_SUBNET}}
        for cause in ("arp-flux", "reverse-path-filter", "bonded-hca")
    },
    **dict.fromkeys(GROUPS["NVLink domains"], NVL72),
    "partial-nvlink-mesh": {"profile": "pcie", "expect": {"gpus": 8}},
}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("pcie-downtrain", "write it as CAUSE@NODESET"),
        ("pcie-downtrian@n1", "Did you mean pcie-downtrain? The causes are hca-slow, "),
        ("hca-slow@n[3-5]", "not among the inventory's nodes, n[1-4]"),
        ("hca-slow@n[3-1]", "counts down"),
        ("hca-slow@n1/mlx5_9", "it has mlx5_0, mlx5_1, "),
        ("gpu-xid@n1/mlx5_0", "it has gpu0, gpu1, "),
        ("sudo-missing@n1/mlx5_0", "applies to a whole node"),
        ("hca-slow@n1:speed=2", "with the keys factor, direction, probability, attempts"),
        ("port-down@n1:factor=1", "takes no keys"),
        ("hca-slow@n1:factor=nan", "factor must be a number from 0.001 to 1"),
        ("hca-slow@n1:attempts=1.5", "attempts must be a whole number"),
        ("hca-slow@n1:direction=up", "one of both, send, receive"),
        ("pcie-downtrain@n1:width=16", "below the link's own Gen5 x16"),
        ("fabric-routing-collision@n1", "exactly two nodes"),
        ("miscabled-rail@n1:with=n9/mlx5_0", "no node 'n9'"),
        ("leaf-uplink-slow@n1", "this rail has one leaf"),
        ("no-subnet-manager@n1", "applies to infiniband ports"),
        ("arp-flux@n1", "rails that share a subnet"),
    ],
)
def test_a_bad_fault_is_told_what_is_valid(simulate, text, words):
    with pytest.raises(FaultError, match=re.escape(words)):
        simulate(text)


def test_a_label_may_hold_a_port_number(simulate):
    rails = [{"hca": "mlx5_0", "port": n, "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/24"} for n in (1, 2)]
    node = simulate("hca-slow@n[1-3/2]/mlx5_0:2:factor=0.7", fabric={"rails": rails}).model.node("n3")
    assert [[slow.factor for slow in port.impairments] for port in node.rails] == [[], [0.7]]


def test_every_cause_applies_to_some_inventory(simulate):
    refused = []
    for cause in CAUSES:
        model = simulate(leaves="aabb", **NEEDS.get(cause, {})).model
        try:
            inject(model, f"{cause}@n[1,3]")
        except FaultError as error:
            refused.append(str(error))
    assert refused == []


def manual_row(name, cause):
    keys = ", ".join(f"`{key}`" for key in cause.keys)
    return f"| `{name}` | {cause.part} | {cause.description} | {keys} |\n"


@pytest.mark.parametrize("title", GROUPS)
def test_the_manual_lists_every_cause(title):
    rows = "".join(manual_row(name, cause) for name, cause in GROUPS[title].items())
    table = f"### {title}\n\n| Cause | Part | Effect | Keys |\n|---|---|---|---|\n{rows}\n"
    assert table in (CHECKOUT / "docs" / "simulator.md").read_text()


def test_no_two_causes_share_a_name():
    names = [name for group in GROUPS.values() for name in group]
    assert sorted(names) == sorted(set(names))
