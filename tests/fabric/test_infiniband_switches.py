"""The switches' checks on the real opensm, ibnetdiscover and ibqueryerrors, live and as captured."""

import re
from collections import defaultdict

import pytest
from support import ibsim, namespaces
from support.machine import require
from support.node_samples import corpus
from support.real_fabric import run_on_fabric
from support.rehearsal import write_inventory
from support.shared import CHECKOUT

from railcheck.remote.protocol import Output
from railcheck.tools import ibnetdiscover

LEAF1, SPINE1, SPINE2 = (f'"{ibsim.device(name)}"' for name in ("leaf1", "spine1", "spine2"))
LINK = "leaf1 port 33 to spine1 port 1"
CAPTURES = CHECKOUT / "tests/captures/ibsim"


def inventory(folder, rate_gbps=200, *, plan=False, **fabric):
    rails = [{"hca": "mlx5_0"}, {"hca": "mlx5_1"}]
    fabric |= {"link_layer": "infiniband", "mtu": 4096, "rate_gbps": rate_gbps, "rails": rails}
    rows = [(*hca, leaf, port) for hca, _, leaf, port in ibsim.DOWNLINKS] + ibsim.UPLINKS
    lines = (",".join(map(str, row)) for row in [("node", "hca", "switch", "port"), *rows])
    (folder / "plan.csv").write_text("\n".join(lines))
    return write_inventory(folder, gpus=False, fabric=fabric, **({"cabling": "plan.csv"} if plan else {}))


def told(results):
    """A link reads the same from either end."""
    return [(each.cause, " to ".join(sorted(each.where.split(" to ")))) for each in results.findings]


def check(results, name):
    [found] = [each for each in results.checks if each.name == name]
    return found


@pytest.fixture
def lab(tmp_path):
    require(ibsim.SHIMS and namespaces.possible(), "it needs ibsim, and root")
    fabrics = []

    def start(*faults, **keys):
        (tmp_path / "ibsim").mkdir()
        fabrics.append(fabric := ibsim.Ibsim(tmp_path / "ibsim", **keys))
        fabric.console(*faults)
        return fabric

    yield start
    for fabric in fabrics:
        fabric.close()


def run_in(fabric, path, *arguments, under_load=(), name="run"):
    return run_on_fabric(
        path, ibsim.HCAS, fabric.answer, *arguments, under_load=lambda: fabric.console(*under_load), name=name
    )


def counter(name, count):
    return f"PerformanceSet {LEAF1}[33] PortCounters.{name}={count}"


@pytest.mark.parametrize("declared", [{}, {"uplinks": 4}, {"plan": True}])
def test_a_healthy_fabric_is_accepted(lab, tmp_path, declared):
    results = run_in(lab(), inventory(tmp_path, **declared))
    assert results.verdict == "accepted"
    assert [check(results, name).outcome for name in ("test_switch_links", "test_switch_counters")] == [
        "passed"
    ] * 2
    assert len(results.switch_links) == len(ibsim.UPLINKS)


@pytest.mark.parametrize("rate", ["1xHDR", "2xHDR", "4xEDR"])
def test_a_narrow_or_slow_link_is_named_by_both_ends(lab, tmp_path, rate):
    results = run_in(lab(rates={("leaf1", 33): rate}), inventory(tmp_path))
    assert told(results) == [("switch-link-degraded", LINK)]


@pytest.mark.parametrize(
    ("rise", "cause"),
    [
        (counter("SymbolErrorCounter", 60000), "switch-link-errors"),
        (counter("LinkDownedCounter", 200), "switch-link-down"),
    ],
)
def test_errors_that_rise_under_load_name_their_link(lab, tmp_path, rise, cause):
    assert told(run_in(lab(), inventory(tmp_path), under_load=[rise])) == [(cause, LINK)]


def test_old_errors_are_noted_and_fail_nothing(lab, tmp_path):
    results = run_in(lab(counter("SymbolErrorCounter", 60000)), inventory(tmp_path))
    assert results.verdict == "accepted"
    assert "SymbolErrorCounter 60,000" in check(results, "test_switch_counters").notes[0]


def test_a_counter_at_its_maximum_proves_nothing(lab, tmp_path):
    results = run_in(lab(counter("SymbolErrorCounter", 65535)), inventory(tmp_path))
    assert (results.verdict, check(results, "test_switch_counters").outcome) == ("incomplete", "not_checked")


@pytest.mark.parametrize(
    ("fault", "declared", "where"),
    [
        (f"Unlink {LEAF1}[33]", {"plan": True}, LINK),
        (f"Unlink {LEAF1}[33]", {"uplinks": 4}, "switch leaf1,spine1"),
        (f"Unlink {SPINE2}", {"plan": True}, "switch spine2"),
        (f"Unlink {SPINE2}", {"uplinks": 4}, "switch leaf[1-2]"),
    ],
)
def test_what_is_missing_against_the_inventory_is_named(lab, tmp_path, fault, declared, where):
    assert told(run_in(lab(fault), inventory(tmp_path, **declared))) == [("switch-link-down", where)]


def test_a_link_that_the_baseline_had_is_missed(lab, tmp_path):
    fabric, path = lab(), inventory(tmp_path)
    run_in(fabric, path, name="before")
    fabric.console(f"Unlink {LEAF1}[33]")
    assert told(run_in(fabric, path, f"--baseline={tmp_path / 'before'}")) == [("switch-link-down", LINK)]


def test_with_nothing_to_hold_them_to_uneven_leaves_stand_beside_the_verdict(lab, tmp_path):
    results = run_in(lab(f"Unlink {LEAF1}[33]"), inventory(tmp_path))
    assert results.verdict == "accepted"
    assert any("3 to 4 uplinks; leaf1" in term.text for term in results.loose_terms)


def test_a_rail_that_is_cut_off_is_named(lab, tmp_path):
    results = run_in(lab(*(f"Unlink {LEAF1}[{port}]" for port in range(33, 37))), inventory(tmp_path))
    assert told(results) == [("switch-link-down", "switch leaf1")]


@pytest.mark.parametrize("fault", [f"Error {SPINE1} 100", f"Error {SPINE1} 100 21"])
def test_a_switch_that_does_not_answer_is_no_pass(lab, tmp_path, fault):
    results = run_in(lab(fault), inventory(tmp_path, uplinks=4))
    assert (results.verdict, check(results, "test_switch_links").outcome) == ("incomplete", "not_checked")


def test_without_a_subnet_manager_the_counters_are_not_judged(lab, tmp_path):
    results = run_in(lab(subnet_manager=False), inventory(tmp_path))
    assert check(results, "test_switch_counters").not_made


def test_unnamed_switches_go_by_their_guids(lab, tmp_path):
    results = run_in(lab(rates={("leaf1", 33): "1xHDR"}, named=False), inventory(tmp_path))
    assert told(results) == [
        ("switch-link-degraded", "0x0200aa0000000100 port 1 to 0x0200aa0000000200 port 33")
    ]


def replaying(text, errors=""):
    return lambda _, argv: Output(argv, 0, text, errors) if argv[0] == "ibnetdiscover" else None


@pytest.mark.parametrize(
    ("scenario", "rate_gbps", "outcome"),
    [
        ("healthy-hdr", 200, "passed"),
        ("healthy-ndr", 400, "passed"),
        ("name-map", 200, "passed"),
        ("unnamed", 200, "passed"),
        ("split-hosts", 200, "passed"),
        ("narrow-link", 200, "switch-link-degraded"),
        ("half-width-link", 200, "switch-link-degraded"),
        ("slow-link", 200, "switch-link-degraded"),
        ("ndr-slow-link", 400, "switch-link-degraded"),
        ("ndr-on-0.10", 400, "switch-link-degraded"),
        ("ndr-one-lane-everywhere", 400, "switch-link-degraded"),
        ("one-uplink-down", 200, "switch-link-down"),
        ("three-uplinks-down", 200, "switch-link-down"),
        ("spine-dead", 200, "switch-link-down"),
        ("rail-cut-off", 200, "switch-link-down"),
        ("mute-spine", 200, "not_checked"),
        ("mute-hca", 200, "not_checked"),
        ("no-portinfo", 200, "not_checked"),
        ("no-description", 200, "not_checked"),
    ],
)
def test_captured_discoveries(tmp_path, scenario, rate_gbps, outcome):
    streams = (CAPTURES / f"{scenario}.ibnetdiscover.{kind}" for kind in ("txt", "err"))
    answer = replaying(*(path.read_text() for path in streams if path.exists()))
    path = inventory(tmp_path, rate_gbps, uplinks=4)
    results = run_on_fabric(path, ibsim.HCAS, answer, "-k", "test_switch_links")
    [found] = results.checks
    assert (found.cause if found.outcome == "failed" else found.outcome) == outcome


def test_a_whole_real_ndr_fabric_passes_and_its_uneven_leaves_are_shown(tmp_path):
    text, hosts = corpus("ibnetdiscover/ndr-whole-fabric.txt"), defaultdict(list)
    for hca in sorted(
        (link.ends[0] for link in ibnetdiscover.parse(text).links), key=lambda end: end.description
    ):
        if named := re.fullmatch(r"(\S+) (?:HCA-|mlx5_)\d", hca.description):
            hosts[named[1]].append(int(hca.guid, 16))
    whole = [guids for guids in hosts.values() if len(guids) == 4]
    guids = {
        (f"gpu{n:03}", f"mlx5_{rail}"): guid
        for n, own in enumerate(whole, 1)
        for rail, guid in enumerate(own)
    }
    fabric = {
        "link_layer": "infiniband",
        "mtu": 4096,
        "rails": [{"hca": f"mlx5_{rail}"} for rail in range(4)],
    }
    path = write_inventory(tmp_path, len(whole), gpus=False, fabric=fabric)
    results = run_on_fabric(path, guids, replaying(text), "-k", "test_switch_links")
    assert len(whole) > 100
    assert [check.outcome for check in results.checks] == ["passed"]
    assert any("14 to 18 uplinks" in term.text for term in results.loose_terms)
