"""A week of repairs on 16 nodes, through the real command, up to the page that is signed."""

import json
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from support.rehearsal import write_inventory
from support.runs import Run, command

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
DEAD = ["node-unreachable@gpu07", "node-unreachable@gpu12"]
SETTING, CROSSED = "acs-enabled@gpu03/mlx5_0", "miscabled-rail@gpu05/mlx5_0"
SLOW, NEW_CARD = "hca-slow@gpu10/mlx5_1", "part-replaced@gpu10/mlx5_1"
FLAP, NARROW = "link-flap@gpu14/mlx5_0", "pcie-downtrain@gpu02/mlx5_1:width=8"
WAIVER = {
    "check": "test_pcie_link",
    "nodes": "gpu02",
    "hca": "mlx5_1",
    "reason": "a riser is on order",
    "owner": "ops",
    "expires": "2999-01-01",
}


def write(folder, *, spare=False, **keys):
    """The spare, gpu17, takes the rack space and the switch ports of gpu07."""
    small = {"expect": {"gpus": 2, "qos": {"trust": "dscp", "pfc": [3]}}, "fabric": {"traffic_class": 106}}
    inventory = write_inventory(folder, 16, leaves=2, dcgm_level=1, **small, **keys)
    for path in (inventory, folder / "cabling.csv") if spare else ():
        path.write_text(path.read_text().replace("gpu07", "gpu17"))
    return inventory


def date_of(day):
    return datetime.now(timezone.utc) - timedelta(len(DAYS) - 1 - DAYS.index(day))


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("week"), {}

    def play(inventory, faults, *arguments):
        day = DAYS[len(runs)]
        faults = [f"--fault={fault}" for fault in faults]
        done = command("run", inventory, f"--report-dir={day}", *faults, *arguments, cwd=folder)
        run = runs[day] = Run(done.returncode, done.stdout, folder / day)
        run.results["history"][-1]["started"] = date_of(day).isoformat()
        (run.folder / "results.json").write_text(json.dumps(run.results))

    play(write(folder), [*DEAD, SETTING, CROSSED, SLOW, FLAP, NARROW], "--soak=1m")
    play(write(folder), [*DEAD, SLOW, FLAP, NARROW], "--resume=monday")
    play(write(folder), [*DEAD, NEW_CARD, FLAP, NARROW], "--resume=tuesday")
    # The flapping cable is seated again, which no node can tell.
    play(write(folder), [*DEAD, NEW_CARD, NARROW], "--resume=wednesday", "--nodes=gpu14")
    play(write(folder, spare=True), [DEAD[1], NEW_CARD, NARROW], "--resume=thursday")
    excluded = [{"nodes": "gpu12", "reason": "dead on arrival"}]
    play(write(folder, spare=True, excluded=excluded, waivers=[WAIVER]), [], "--rejudge=friday")
    return runs


def serial(run, node, hca):
    [summary] = [each for each in run.results["nodes"] if each["name"] == node]
    return next(part["serial"] for part in summary["parts"] if part["hca"] == hca)


def what(measurement):
    ends = tuple((each["node"], each["hca"]) for each in measurement["subjects"])
    return measurement["benchmark"], ends, measurement["without_rail"]


def test_each_day_finds_what_is_still_wrong(week):
    dead, narrow = ("node-unreachable", "gpu[07,12]"), ("pcie-downtrain", "gpu02 mlx5_1")
    flap, slow = ("link-flap", "gpu14 mlx5_0"), ("hca-slow", "gpu10 mlx5_1")
    settings = {("acs-enabled", "gpu03 mlx5_0"), ("miscabled-rail", "gpu05 mlx5_0, mlx5_1")}
    confirmed = {
        day: {(cause, where) for cause, certainty, where in run.findings if certainty == "confirmed"}
        for day, run in week.items()
    }
    # Among so many bad ports on its leaves, the slow card need only be among the suspects at first.
    confirmed["monday"].discard(slow)
    named = (part for finding in week["monday"].results["findings"] for part in finding["parts"])
    assert ("gpu10", "mlx5_1") in {(part["node"], part["hca"]) for part in named}
    assert confirmed == {
        "monday": {dead, narrow, flap, *settings},
        "tuesday": {dead, narrow, flap, slow},
        "wednesday": {dead, narrow, flap},
        "thursday": {dead, narrow},
        "friday": {("node-unreachable", "gpu12"), narrow},
        "saturday": set(),
    }
    assert [run.exit_code for run in week.values()] == [1, 1, 1, 1, 1, 0]


def test_each_broken_part_gets_a_bundle_and_no_healthy_one_does(week):
    narrow, slow, flap = "rma/gpu02-mlx5_1.zip", "rma/gpu10-mlx5_1.zip", "rma/gpu14-mlx5_0-cable.zip"
    broken = [{narrow, slow, flap}] * 2 + [{narrow, flap}] + [{narrow}] * 3
    for run, parts in zip(week.values(), broken, strict=True):
        assert set(run.bundles) <= parts
    assert {bundle for run in week.values() for bundle in run.bundles} == {narrow, slow, flap}


@pytest.mark.parametrize(
    ("day", "changed"),
    [
        ("tuesday", {"gpu03", "gpu05"}),
        ("wednesday", {("gpu10", "mlx5_1"), ("gpu10", None)}),
        ("thursday", {"gpu14"}),
        ("friday", {"gpu17"}),
    ],
)
def test_no_day_measures_more_than_it_must(week, day, changed):
    def is_due(measurement):
        return any(node in changed or (node, hca) in changed for node, hca in what(measurement)[1])

    fresh = week[day].fresh
    scheduled = [each for each in fresh if each["purpose"] == "scheduled"]
    assert scheduled
    assert [what(each) for each in scheduled if not is_due(each)] == []
    known = set(map(what, week[DAYS[DAYS.index(day) - 1]].standing))
    assert [what(each) for each in fresh if what(each) in known and not is_due(each)] == []


def test_the_signature_says_what_is_accepted_and_on_what_terms(week):
    signed = week["saturday"]
    card = serial(signed, "gpu02", "mlx5_1")
    waived = len(signed.checks(outcome="waived"))
    assert (signed.signature.heading, signed.results["partial"]) == ("Acceptance", False)
    assert signed.signature.statements[:2] == [
        "15 of 17 nodes of rehearsal are accepted, under the limits, waivers and scope in this report.",
        f"This includes {waived} waived checks.",
    ]
    for statement in (
        "Left out: gpu12 (dead on arrival); gpu07 (dropped from the inventory).",
        f"gpu02 mlx5_1, serial {card}; {waived} failed checks. Waived: a riser is on order (ops, until 2999",
        f"Rejudged from friday of {date_of('friday'):%Y-%m-%d}, which was rejected",
    ):
        assert statement in " ".join(signed.signature.statements)
        assert statement in signed.page
    assert all("gpu02" in str(check["subjects"]) for check in signed.checks(outcome="waived"))
    assert signed.results["usable_nodes"] == "gpu[01,03-06,08-11,13-17]"
    for count in ("Nodes tested 15 of 17", "HCA ports tested 30 of 30", "Pairs measured 30 of 30"):
        assert count in signed.page


def test_the_page_dates_each_measurement_by_the_day_that_took_it(week):
    signed = week["saturday"]
    taken_on = {what(each): day for day in DAYS[:-1] for each in week[day].fresh}
    counts = Counter(taken_on[what(each)] for each in signed.standing)
    assert set(counts) == set(DAYS[:-1])
    for day, count in counts.items():
        assert f"{count} measurements from {day} of {date_of(day):%Y-%m-%d}" in signed.page
    assert "the facts from friday" in signed.page
    dcgm = {check["subjects"][0]["node"]: check["carried_from"] for check in signed.checks("test_dcgm")}
    again = {"gpu03": "tuesday", "gpu14": "thursday", "gpu17": None}
    assert {node: whence and whence.split()[0] for node, whence in dcgm.items()} == {
        node: again.get(node, "monday") for node in dcgm
    }


def test_the_history_tells_what_failed_what_changed_and_what_was_measured_again(week):
    signed = week["saturday"]
    history = {run["name"]: run for run in signed.results["history"]}
    old, new = serial(week["monday"], "gpu10", "mlx5_1"), serial(signed, "gpu10", "mlx5_1")
    assert old != new
    assert {change.partition(":")[0] for change in history["tuesday"]["changes"]} == {"gpu03", "gpu05"}
    assert history["wednesday"]["changes"] == [f"gpu10: mlx5_1 serial was {old} and is {new}"]
    assert history["thursday"]["changes"] == []
    assert history["friday"]["changes"] == ["gpu17 added", "gpu07 dropped"]
    assert history["saturday"]["changes"] == [
        "waiver added: test_pcie_link gpu02 mlx5_1",
        "exclusion added: gpu12",
    ]
    assert [run["measured"] for run in history.values()] == [*(len(week[day].fresh) for day in DAYS[:-1]), 0]
    for day, run in history.items():
        assert run["verdict"] == week[day].results["verdict"]
        assert len(run["findings"]) == len(week[day].findings) + (day == "saturday")
        assert all(text in signed.page for text in (*run["changes"], *run["findings"]))


def test_the_cluster_wide_figures_are_those_of_the_sound_nodes(week):
    signed = week["saturday"]
    jobs = signed.results["reduced_jobs"]
    assert [(job["ok"], "gpu02" in str(job["subjects"])) for job in jobs] == [(True, False)] * 5
    assert (
        f"Cluster-wide jobs on 14 of 15 nodes: all_reduce busbw {jobs[0]['value']:.4g} GB/s," in signed.page
    )
