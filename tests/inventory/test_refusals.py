import contextlib
import random

import pytest

from railcheck.inventory.load import load
from railcheck.inventory.model import InventoryError

WAIVER = "waivers: [{check: x, reason: r, owner: o, expires: 2027-01-31, %s}]"

EDITS = [
    ({"version: 1": "version: 2\nnew: key"}, "1: version: this railcheck reads version 1, not 2. Upgrade"),
    ({"link_layer": "linklayer"}, "5: fabric.linklayer: unknown key. Did you mean link_layer?"),
    ({"rate_gbps": "rate"}, "6: fabric.rate: unknown key. Did you mean rate_gbps?"),
    ({"  mtu: 4200\n": ""}, "4: fabric.mtu: missing or empty. Add it under fabric."),
    ({"4200": "jumbo"}, "7: fabric.mtu: 'jumbo' is not a whole number. Write digits only"),
    ({"4200": "42"}, "7: fabric.mtu: '42' is too small. Give 256 or more."),
    ({"ethernet": "IB"}, "7: fabric.mtu: 4200 is not an RDMA MTU"),
    (
        {"ethernet": "opa"},
        "5: fabric.link_layer: 'opa' is not a choice here. Write 'ethernet' or 'infiniband'.",
    ),
    ({"400": "50 GB/s"}, "6: fabric.rate_gbps: '50 GB/s' is not a rate in gigabits per second."),
    ({"  mtu": "\tmtu"}, "7: this line is indented with a tab. YAML needs spaces."),
    ({"  mtu": "\xa0\xa0mtu"}, "7: this line has a no-break space."),
    ({"mtu: ": "mtu:"}, "7: the colon has no space after it."),
    ({"mtu: 4200": "mtu: 4200\n  mtu: 9000"}, "8: fabric.mtu: already given on line 7. Keep one of the two."),
    ({"pod": "a/b"}, "2: cluster: 'a/b' cannot be part of a folder's name."),
    ({"pod": "\u201cpod\u201d"}, "2: cluster: \u201cpod\u201d has curly quotes."),
    ({"pod": "p\0d"}, "2: this line has a control character."),
    ({"hgx-h100": "dgx"}, "3: profile: 'dgx' is not a profile. Choose from hgx-a100,"),
    ({"hgx-h100": "pcie", "gpu: 0, ": "", "gpu: 1, ": ""}, "3: profile: pcie does not say how many GPUs"),
    (
        {"10.0.0.0/24": "10.0.0.1/24"},
        "9: fabric.rails[0].subnet: '10.0.0.1/24' has host bits set. Write 10.0.0.0/24",
    ),
    ({"10.0.0.0/24": "10.0.0.0"}, "9: fabric.rails[0].subnet: '10.0.0.0' has no prefix length."),
    ({", subnet: 10.0.0.0/24": ""}, "9: fabric.rails[0]: an Ethernet rail needs addresses. Add subnet"),
    ({"netdev: eth2, ": ""}, "9: fabric.rails[0]: an Ethernet rail needs its interface. Add netdev"),
    ({"gpu: 1": "gpu: 8"}, "10: fabric.rails[1].gpu: there is no GPU 8, as expect.gpus is 8."),
    ({"gpu: 1": "pkey: 8001"}, "10: fabric.rails[1].pkey: '8001' could be hexadecimal or decimal."),
    ({"mlx5_1": "mlx5_0"}, "10: fabric.rails[1].hca: mlx5_0 is already declared on line 9."),
    ({"eth3": "eth2"}, "10: fabric.rails[1].netdev: eth2 is already declared on line 9."),
    ({"mlx5_1": "../x"}, "10: fabric.rails[1].hca: '../x' cannot be a name."),
    (
        {"name: gpu[01-02]": "{name: gpu[01-02]}"},
        "12: YAML cannot read a range inside {...} or [...]. Put it in quotes",
    ),
    ({"[01-02]": "[1-99999999999]"}, "12: nodes[0].name: 'gpu[1-99999999999]' names more than 16,384 nodes"),
    ({"\n  - name: gpu[01-02]": " []"}, "11: nodes: the list is empty. Give at least one entry."),
    ({"- name": "name"}, "11: nodes: a mapping is not a list. Start each entry with '- '"),
]

ADDITIONS = [
    (
        "  - gpu02",
        "13: nodes[1].name: gpu02 is already named on line 12. "
        'To treat it differently, exclude it there: "gpu[01-02]!gpu02".',
    ),
    ("  - GPU[01-02]", "13: nodes[1].name: GPU[01-02] is already named on line 12. Keep one entry"),
    ("  - n[1-16383]", "13: nodes[1]: more than 16,384 nodes"),
    ("  - {name: b, address: gpu01}", "13: nodes[1].address: b and gpu01 are both at gpu01."),
    (
        "    address: h[1-3]",
        "13: nodes[0].address: the number of addresses (3) is not the number of nodes (2).",
    ),
    ("    address: {name}.example", "13: YAML reads the braces as a mapping."),
    ("  - {name: b, address: '{host}'}", "13: nodes[1].address: '{host}' has an unknown placeholder."),
    ("  - {name: b, address: ops@b}", "13: nodes[1].address: 'ops@b' holds a user or a port."),
    ("  - {name: b, address: -v}", "13: nodes[1].address: '-v' has a space or starts with a dash."),
    ("    rails: {mlx5_7: {netdev: x}}", "13: nodes[0].rails.mlx5_7: no HCA under fabric has this name."),
    ("    rails: {mlx5_0: {hca: mlx5_1}}", "13: nodes[0].rails: two ports would be called mlx5_1."),
    ("mtu: 9000", "13: mtu: unknown key. It belongs under fabric"),
    ("transport: telnet", "13: transport: 'telnet' is not a transport."),
    ("transport: {comand: [ssh]}", "13: transport.comand: unknown key. Did you mean command?"),
    ("limits: {raw_ber: }", "13: limits.raw_ber: no value. Give one, or write null to turn the limit off."),
    ("limits: {raw_ber: nan}", "13: limits.raw_ber: 'nan' is not a number."),
    (
        "limits: {fleet_tolerance_pct: 5}",
        "13: limits.fleet_tolerance_pct: '5' is not a mapping. Write key: value pairs, from rdma,",
    ),
    ("rdma: {size_bytes: big}", "13: rdma.size_bytes: 'big' is not a size in bytes."),
    ("nccl: {launcher: kubernetes}", "13: nccl.launcher: kubernetes needs an image."),
    ("nccl: {env: {A=1}}", "13: nccl.env.A=1: not the name of a variable."),
    ("site_checks: none/", "13: site_checks[0]: none does not exist."),
    ("cabling: none.csv", "13: cabling: cannot read none.csv: No such file or directory."),
    (WAIVER % "nodes: gpu7", "13: waivers[0].nodes: 'gpu7' is not under nodes. Choose from 'gpu[01-02]'."),
    (WAIVER % "nodes: ", "13: waivers[0].nodes: no value."),
    (
        WAIVER % "hca: mlx5_9",
        "13: waivers[0].hca: 'mlx5_9' is not declared here. The nodes have: mlx5_0, mlx5_1.",
    ),
    (
        WAIVER % "nodes: gpu01,gpu02",
        "13: waivers[0].gpu02: unknown key. If it continues the value before a comma",
    ),
    (
        "waivers: [{check: x, reason: r, owner: o, expires: 01/02/2027}]",
        "13: waivers[0].expires: '01/02/2027' is not a date with the year first.",
    ),
    (
        "out_of_scope: [{check: x, reason: r, nodes: 'gpu[1'}]",
        "13: out_of_scope[0].nodes: 'gpu[1' has an unmatched bracket.",
    ),
    ("out_of_scope: [{check: *_acs, reason: r}]", "13: out_of_scope[0].check: YAML reads *_acs as an alias"),
    ("---\nversion: 1", "13: a second YAML document starts here."),
    ("path: " + "[" * 100, "13: path: nested more than 20 deep."),
    ("path: " + "[" * 100_000, "13: "),
    ("path: [a", "13: not valid YAML: "),
    ("#" * 2**21, "1: the file is over 2 MiB"),
    ("  - a b\n" + WAIVER % "nodes: a b", "13: nodes[1].name: 'a b' cannot be a name."),
    ("```", "13: this line is a Markdown fence."),
]


def assert_one_line(refusal, start):
    assert refusal.startswith(f"pod.yaml:{start}")
    assert "\n" not in refusal


@pytest.mark.parametrize(("edit", "message"), EDITS, ids=[message for _, message in EDITS])
def test_bad_value(site, edit, message):
    assert_one_line(site.refusal(edit=edit), message)


@pytest.mark.parametrize(("more", "message"), ADDITIONS, ids=[message for _, message in ADDITIONS])
def test_bad_addition(site, more, message):
    assert_one_line(site.refusal(more), message)


@pytest.mark.parametrize("name", ["-x", ".x", "@x", "a b", "a/b", "a;b", "$(x)", "a&b", "a*"])
def test_unsafe_node_name(site, name):
    assert_one_line(site.refusal(f"  - '{name}'"), f"13: nodes[1].name: '{name}' cannot be a name.")


def test_every_problem_is_listed_in_file_order(site):
    refusal = site.refusal("colour: red", {"4200": "x", "gpu: 1": "gpu: y"})
    assert [line.split(":")[1] for line in refusal.splitlines()] == ["7", "10", "13"]


def test_the_list_of_problems_has_an_end(site):
    lines = site.refusal("".join(f"key{n}: 1\n" for n in range(500))).splitlines()
    assert lines[50:] == ["pod.yaml: stopped after 50 problems."]


def test_aliases_are_counted_without_being_expanded(site):
    levels = "".join(f"  - &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
    assert "more than 250,000 values" in site.refusal(f"path:\n  - &a0 x\n{levels}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "1: this is not an inventory."),
        (b"node,hca\n", "1: this is not an inventory."),
        (b"version: 1\n# caf\xe9\n", "2: the file is not UTF-8 text. Save it as UTF-8"),
        ("version: 1".encode("utf-16"), "1: the file is not UTF-8 text."),
    ],
)
def test_wrong_kind_of_file(site, content, message):
    site.path.write_bytes(content)
    assert_one_line(site.refusal_of(site.path), message)


def test_missing_file(site):
    assert_one_line(site.refusal_of(site.path), " cannot read the inventory: No such file or directory.")


def test_garbled_files_load_or_are_refused(site):
    text = site.write(
        WAIVER % "nodes: gpu01" + "\ntransport: {command: [a]}\nlimits: {raw_ber: 1}"
    ).read_text()
    pieces = [*"[]{}:,-&*!?|>'\"#%\t\n ", "null", "<<", "9" * 30, "", "\n---\n"]
    chance = random.Random(1)
    loaded = 0
    for _ in range(300):
        at = chance.randrange(len(text))
        site.path.write_text(text[:at] + chance.choice(pieces) + text[at + chance.randrange(6) :])
        with contextlib.suppress(InventoryError):
            loaded += bool(load(site.path).nodes)
    assert 0 < loaded < 150
