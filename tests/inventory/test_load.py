from datetime import date
from pathlib import Path

import pytest
from support.rehearsal import write_inventory

from railcheck.inventory.load import load
from railcheck.inventory.schema import Document, Limits, Pcie

EXAMPLES = Path(__file__).parents[2] / "inventories"


def test_demo_has_two_leaves_a_rail():
    nodes = load(EXAMPLES / "demo.yaml").nodes
    assert list(nodes) == [f"gpu0{n}" for n in range(1, 9)]
    for rail in range(8):
        leaves = [node.rails[rail].cable.switch for node in nodes.values()]
        assert leaves == [f"leaf-r1-{rail}"] * 4 + [f"leaf-r2-{rail}"] * 4


@pytest.mark.parametrize("name", ["roce.yaml", "infiniband.yaml"])
def test_examples_cannot_reach_a_real_host(name):
    assert all(node.address.endswith(".example") for node in load(EXAMPLES / name).nodes.values())


def test_document_survives_json():
    document = load(EXAMPLES / "roce.yaml").document
    assert Document.model_validate_json(document.model_dump_json()).model_dump() == document.model_dump()


@pytest.mark.parametrize(
    "edit",
    [
        {"\n": "\r\n"},
        {"version": "\ufeffversion"},
        {"version": "---\nversion"},
        {"ethernet": "ETH"},
        {"ethernet": "Ethernet"},
        {"ethernet": "RoCE"},
        {"hgx-h100": "HGX-H100"},
        {"400": "400G"},
        {"400": "400 Gb/s"},
        {"mtu: 4200": "mtu:\t4200\t"},
        {"mtu: 4200": "mtu: '4200'"},
        {"gpu: 0": "gpu: [0]"},
        {"\n  - name: gpu[01-02]": ' [gpu01, "gpu[02-02]"]'},
        {"\n  - name:": ""},
        {"nodes:": "expect:\nlimits: null\nwaivers:\nnccl: {}\nnodes:"},
        {"{hca: mlx5_0": "&rail {hca: mlx5_0", "{hca: mlx5_1": "{<<: *rail, hca: mlx5_1"},
    ],
    ids=str,
)
def test_spellings_of_the_same_cluster(site, edit):
    assert site.load(edit=edit).nodes == site.load().nodes


def test_text_keys_keep_their_text(site):
    inventory = site.load(
        "  - {name: 010, rack: 01}\n"
        "expect: {driver: 570.10, hca_firmware: {0838: 28.40}}\n"
        "nccl: {env: {NCCL_IB_DISABLE: 0, FLAG: on, EMPTY: }}"
    )
    node = inventory.nodes["010"]
    assert (node.rack, node.expect.driver, node.expect.hca_firmware) == ("01", "570.10", {"0838": "28.40"})
    assert inventory.document.nccl.env == {"NCCL_IB_DISABLE": "0", "FLAG": "on", "EMPTY": ""}


def test_units_and_single_values(site):
    document = site.load(
        "rdma: {size_bytes: 1M}\n"
        "nccl: {max_bytes: 8G, launcher_args: --mca a 'b c', library_path: /opt/my lib}\n"
        "limits: {rdma_line_rate_pct: 92%, raw_ber: 1e-6}\n"
        "transport: {command: 'ssh {address}'}\n"
        "waivers: [{check: x, nodes: [gpu01, gpu02], reason: r, owner: o, expires: 2027-1-31}]",
        {"gpu: 0": "pkey: 0x8001", "mtu: 4200": "mtu: 4200\n  rail_optimized: yes"},
    ).document
    assert (document.rdma.size_bytes, document.nccl.max_bytes) == (2**20, 8 * 2**30)
    assert (document.nccl.launcher_args, document.nccl.library_path) == (
        ("--mca", "a", "b c"),
        ("/opt/my lib",),
    )
    assert (document.limits.rdma_line_rate_pct, document.limits.raw_ber) == (92, 1e-6)
    assert document.transport.command == ("ssh", "{address}")
    assert (document.waivers[0].nodes, document.waivers[0].expires) == ("gpu01,gpu02", date(2027, 1, 31))
    assert (document.fabric.rails[0].pkey, document.fabric.rail_optimised) == (0x8001, True)


def test_toleration_seconds_are_a_number(site):
    nccl = site.load(
        "nccl: {kubernetes: {image: i, tolerations: [{value: true, tolerationSeconds: 30}]}}"
    ).document.nccl
    assert nccl.kubernetes.tolerations == ({"value": "true", "tolerationSeconds": 30},)


def test_paths_are_relative_to_the_file(site, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ops")
    (site.folder / "checks").mkdir()
    document = site.load("ssh: {key: ~/missing, known_hosts: hosts}\nsite_checks: checks/").document
    assert document.ssh.key == Path("/home/ops/missing")
    assert document.ssh.known_hosts == site.folder / "hosts"
    assert document.site_checks == (site.folder / "checks",)


@pytest.mark.parametrize(
    ("entry", "addresses"),
    [
        ("gpu[01-02]", {"gpu01": "gpu01", "gpu02": "gpu02"}),
        ("gpu[02,01]\n    address: 10.9.0.[9-10]", {"gpu02": "10.9.0.9", "gpu01": "10.9.0.10"}),
        ("gpu[1-3]!gpu2\n    address: '{name}-m'", {"gpu1": "gpu1-m", "gpu3": "gpu3-m"}),
        ("a\n    address: fd00::1", {"a": "fd00::1"}),
        ("a\n    address: h\n  - {name: b, address: h, port: 2222}", {"a": "h", "b": "h"}),
    ],
)
def test_addresses(site, entry, addresses):
    assert {
        node.name: node.address for node in site.load(edit={"gpu[01-02]": entry}).nodes.values()
    } == addresses


def test_a_node_overrides_only_what_it_gives(site):
    nodes = site.load(
        "  - {name: odd, expect: {gpus: 1}, rails: {mlx5_1: {hca: mlx5_9}}}\nexpect: {driver: '550'}"
    ).nodes
    odd = nodes["odd"]
    assert (odd.expect.gpus, odd.expect.driver, odd.expect.gpu_model) == (1, "550", "H100")
    assert [(port.hca, port.netdev, port.gpus) for port in odd.rails] == [
        ("mlx5_0", "eth2", (0,)),
        ("mlx5_9", "eth3", ()),
    ]
    assert nodes["gpu01"].expect.gpus == 8


def test_ports_inherit_from_the_fabric(site):
    edit = {
        "gpu: 1": "rate_gbps: 200, pcie: {gen: 4, width: x8}",
        "nodes:": "  other_hcas: [{hca: mlx5_8}]\nnodes:",
    }
    ports = site.load(edit=edit).nodes["gpu01"].ports
    assert [(port.rail, port.rate_gbps, port.pcie) for port in ports] == [
        (0, 400, Pcie(gen=5)),
        (1, 200, Pcie(gen=4, width=8)),
        (None, 400, None),
    ]


def test_a_box_without_hcas(site):
    assert site.load(edit={"    - {": "#"}).nodes["gpu01"].ports == ()


@pytest.mark.parametrize(
    ("profile", "more", "limit", "source"),
    [
        ("hgx-a100", "", 220, "profile hgx-a100: "),
        ("hgx-h100", "", 430, "profile hgx-h100: "),
        ("hgx-h200", "expect: {nvls: false}", 340, "profile hgx-h200: under the 370"),
        ("hgx-b200", "", 630, "profile hgx-b200: "),
        ("hgx-h100", "limits:\n  nccl_node_busbw: 450", 450, "inventory, line 14"),
        ("hgx-h100", "limits: {nccl_node_busbw: null}", None, "inventory, line 13"),
    ],
)
def test_node_bandwidth_limit_and_its_source(site, profile, more, limit, source):
    inventory = site.load(more, {"hgx-h100": profile})
    assert inventory.document.limits.nccl_node_busbw == limit
    assert inventory.limit_sources["nccl_node_busbw"].startswith(source)
    assert set(inventory.limit_sources) == set(Limits.model_fields) - {"nccl_domain_busbw"}


def test_no_source_for_a_limit_that_nobody_gave(site):
    assert "nccl_node_busbw" not in site.load("expect: {gpus: 2}", {"hgx-h100": "pcie"}).limit_sources


def test_modules_add_to_the_profiles(tmp_path):
    inventory = load(write_inventory(tmp_path, profile="hgx-b200", expect={"modules": ["nvidia_fs"]}))
    assert inventory.nodes["gpu01"].expect.modules == ("ib_umad", "nvidia_fs")
