import pytest
from report import samples
from report.samples import BAD_PORT

from railcheck.judge.subject import Subject
from railcheck.report.compare import UnlikeRuns, compare


def places(shifts):
    return {shift.place for shift in shifts}


def scale(results, factor, chosen):
    for attempt in filter(chosen, results.measurements):
        attempt.value *= factor
    return results


@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("other", [{"step": 4}, {"benchmarks": ["write"]}, {"pairing": "all"}])
def test_noise_and_other_partners_are_no_regression(seed, other):
    benchmarks = other.get("benchmarks", samples.BENCHMARKS)
    outcome = compare(samples.run(seed=-seed * 100, **other), samples.run(seed=seed, benchmarks=benchmarks))
    assert (outcome.regressed, outcome.better, outcome.changes) == (False, [], [])


def test_noise_is_no_regression_at_1024_nodes():
    old, new = (samples.run(1024, seed=seed, static=0, benchmarks=["write"]) for seed in (1, 2))
    outcome = compare(old, new)
    assert (outcome.regressed, outcome.better) == (False, [])


def test_a_drop_that_stays_above_the_limit_is_pinned_to_its_port():
    old = scale(samples.run(32), 1.02, lambda m: m.suite == "rdma")
    outcome = compare(old, samples.run(32, seed=1, step=5, speeds={BAD_PORT: 0.955}))
    assert places(outcome.worse) == {BAD_PORT}
    assert not outcome.newly_failing


def test_a_drop_across_the_fleet_leads_the_list():
    outcome = compare(samples.run(), scale(samples.run(seed=1), 0.94, lambda m: m.benchmark == "read"))
    assert (outcome.worse[0].place, outcome.worse[0].what) == ("all ports", "read bandwidth")


def test_higher_latency_is_worse():
    slower = scale(samples.run(seed=1), 1.4, lambda m: m.benchmark == "latency" and BAD_PORT in m.subjects)
    assert places(compare(samples.run(), slower).worse) == {BAD_PORT}


def test_nccl_compares_by_node_and_by_scale():
    slower = scale(
        samples.run(seed=1), 0.85, lambda m: m.subjects == [Subject("gpu02")] or len(m.subjects) == 8
    )
    assert places(compare(samples.run(), slower).worse) == {Subject("gpu02"), "jobs on 8 nodes"}


def test_a_null_tolerance_turns_a_family_off():
    slower = scale(samples.run(seed=1), 0.85, lambda m: m.suite == "nccl")
    slower.baseline_tolerance_pct["nccl"] = None
    assert not compare(samples.run(), slower).regressed


def test_a_repair_shows_beside_the_part_that_was_replaced():
    new = samples.run(seed=1, step=3)
    part = samples.part_of(new, BAD_PORT)
    part.serial, part.firmware, part.switch_port, part.cable_serial = "NEW1", "28.41.1000", "swp9", None
    for node in new.nodes:
        node.software["driver"] = "570.1"
    new.measurements.append(samples.transfer("write", BAD_PORT, Subject("gpu06", "mlx5_4"), 1, "earlier"))
    outcome = compare(samples.downtrained(), new)
    assert not outcome.regressed
    assert places(outcome.better) == {BAD_PORT, "jobs on 8 nodes"}
    assert sum(len(group.checks) for group in outcome.newly_passing) == 8
    assert {change.what: (change.old, change.new, len(change.subjects)) for change in outcome.changes} == {
        "driver": ("550.90.07", "570.1", 8),
        "HCA replaced": ("MT230002X004", "NEW1", 1),
        "HCA firmware": ("28.39.1002", "28.41.1000", 1),
        "Cabling": ("leaf4-0 swp3", "leaf4-0 swp9", 1),
    }


def test_an_old_fault_with_new_partners_is_not_new():
    new = samples.diagnosed(samples.run(seed=1, step=3, speeds={BAD_PORT: 0.25}), BAD_PORT)
    assert not compare(samples.downtrained(), new).regressed


def test_a_static_check_that_newly_fails_is_a_regression():
    new = samples.run(seed=1)
    new.checks[0].outcome = "failed"
    outcome = compare(samples.run(), new)
    assert (outcome.regressed, outcome.worse, outcome.newly_failing[0].where) == (True, [], "gpu01 mlx5_0")


def test_a_dead_node_is_missing():
    outcome = compare(samples.run(), samples.with_dead_node(samples.run(seed=1)))
    assert ("write bandwidth", "gpu05 mlx5_[0-7]") in outcome.missing
    assert (outcome.regressed, outcome.worse, len(outcome.no_longer_made)) == (True, [], 1)


@pytest.mark.parametrize("partial", [False, True])
def test_only_a_partial_run_may_leave_things_out(partial):
    new = samples.run(4, seed=1, benchmarks=["write"]).model_copy(update={"partial": partial})
    outcome = compare(samples.run(), new)
    assert (bool(outcome.missing), bool(outcome.no_longer_made)) == (not partial, not partial)


def test_unlike_settings_are_refused_only_for_a_benchmark_that_both_ran():
    new = samples.run(benchmarks=["write"])
    new.settings["read"] = {"size_bytes": 1}
    assert compare(samples.run(), new).medians
    new.settings["write"] = {"size_bytes": 4096}
    with pytest.raises(UnlikeRuns, match="write: size_bytes was 65536 and is 4096"):
        compare(samples.run(), new)
