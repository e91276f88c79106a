"""The GPU loads and the host's checks on the simulator, from the fault to the finding."""

import subprocess
import sys
import zipfile
from collections import Counter
from datetime import timedelta
from itertools import count

import pytest
from support.lean_run import lean_run
from support.reading_results import findings
from support.rehearsal import write_inventory
from support.runs import command, run

from railcheck.report.bundle_contents import deserves_bundle
from railcheck.report.compare import compare


@pytest.fixture
def rehearse(tmp_path):
    numbers = count()

    def rehearse(*arguments, nodes=3, expect=None, **keys):
        inventory = write_inventory(tmp_path, nodes, expect={"gpus": 4} | (expect or {}), **keys)
        words = [f"--fault={each}" if "@" in each else each for each in arguments]
        return lean_run(inventory, tmp_path / f"run{next(numbers)}", words)

    return rehearse


def terms(results):
    return [term.text for term in results.loose_terms]


@pytest.mark.parametrize(
    ("fault", "certainty", "gets_bundle"),
    [
        ("gpu-slow@gpu02/gpu1", "confirmed", True),
        ("gpu-slow@gpu02/gpu1:factor=0.87", "confirmed", True),
        ("gpu-corruption@gpu02/gpu1", "confirmed", True),
        ("gpu-corruption@gpu02/gpu1:attempts=1", "confirmed", True),
        ("gpu-corruption@gpu02/gpu1:how=steady", "confirmed", True),
        ("hbm-slow@gpu02/gpu1", "confirmed", True),
        ("hbm-errors@gpu02/gpu1", "confirmed", True),
        ("hbm-errors@gpu02/gpu1:kind=corrected", "confirmed", True),
        ("hbm-errors@gpu02/gpu1:kind=earlier", "suspected", False),
        ("host-copy-slow@gpu02/gpu1", "confirmed", True),
        ("host-copy-slow@gpu02/gpu1:factor=0.8", "confirmed", True),
        ("gpu-power-capped@gpu02/gpu1", "confirmed", False),
        ("gpu-power-capped@gpu02/gpu1:watts=650", "confirmed", False),
        ("gpu-clocks-locked@gpu02/gpu1", "confirmed", False),
        ("gpu-too-hot@gpu02/gpu1", "confirmed", True),
        ("gpu-thermal-throttle@gpu02/gpu1", "confirmed", True),
        ("gpu-load-failed@gpu02/gpu1", "suspected", False),
        ("gpu-pcie-downtrain@gpu02/gpu1:gen=3", "confirmed", True),
        ("pcie-downtrain@gpu02/mlx5_1:hop=bridge", "confirmed", True),
        ("dimm-missing@gpu02", "confirmed", True),
        ("nvme-missing@gpu02", "confirmed", True),
        ("memory-errors@gpu02:when=load", "confirmed", True),
        ("hca-health@gpu02/mlx5_1", "suspected", False),
        ("fabric-manager-not-running@gpu02", "confirmed", False),
    ],
)
def test_one_finding_on_the_right_part(rehearse, fault, certainty, gets_bundle):
    results = rehearse(fault, nodes=4)
    cause, _, part = fault.partition(":")[0].partition("@")
    assert findings(results) == [(cause, certainty, part.replace("/gpu", " GPU ").replace("/", " "))]
    assert (results.verdict, deserves_bundle(results.findings[0])) == ("rejected", gets_bundle)


@pytest.mark.parametrize(
    ("fault", "cause", "said"),
    [
        ("ptx-refused@gpu02", "ptx-refused", "(222)"),
        ("mig-enabled@gpu02/gpu1", "mig-enabled", "MIG mode is on"),
        ("gpu-busy@gpu02/gpu1", "node-busy", "python3 (pid 48213)"),
        ("fabric-manager-not-running@gpu02", "cuda-unavailable", "(802)"),
    ],
)
def test_what_keeps_the_load_from_running_is_never_hardware(rehearse, fault, cause, said):
    results = rehearse(fault, "-m", "gpu", "--load-busy-nodes")
    [finding] = results.findings
    assert (results.verdict, finding.cause, finding.kind == "hardware") == ("incomplete", cause, False)
    assert said in finding.evidence[0]


@pytest.mark.parametrize("fault", ["gpu-power-capped@gpu02/gpu1", "pcie-downtrain@gpu02/mlx5_1:hop=bridge"])
def test_the_gpu_suite_alone_does_not_blame_the_gpu_for_another_cause(rehearse, fault):
    assert [each.cause for each in rehearse(fault, "-m", "gpu").findings] == [fault.partition("@")[0]]


def test_a_slow_value_that_does_not_come_back_passes_with_a_flag(rehearse):
    results = rehearse("gpu-slow@gpu02/gpu1:attempts=1", "-m", "gpu")
    retested = {str(each.subjects[0]) for each in results.measurements if each.purpose == "retest"}
    assert (results.verdict, retested) == ("accepted", {f"gpu02 GPU {index}" for index in range(4)})
    assert any("Passed on retest" in note for check in results.checks for note in check.notes)


def test_what_all_gpus_of_a_node_have_is_one_suspicion(rehearse):
    results = rehearse(*(f"gpu-thermal-throttle@gpu02/gpu{index}" for index in range(4)))
    assert findings(results) == [("gpu-thermal-throttle", "suspected", "gpu02 GPU 0, GPU 1, GPU 2, GPU 3")]


def test_two_gpus_that_disagree_are_both_only_suspected(rehearse):
    results = rehearse("gpu-corruption@gpu01/gpu0:how=steady", "-m", "gpu", nodes=1, expect={"gpus": 2})
    assert findings(results) == [("gpu-corruption", "suspected", "gpu01 GPU 0, GPU 1")]


def test_each_engine_is_held_only_to_its_own_like(rehearse, tmp_path):
    before = rehearse("-m", "gpu", nodes=8)
    mixed = rehearse("no-cublas@gpu02", "-m", "gpu", f"--baseline={tmp_path / 'run0'}", nodes=8)
    floors = Counter((each.method, each.limit) for each in mixed.measurements if each.benchmark == "gpu_burn")
    assert (mixed.verdict, floors) == ("accepted", {("cuBLAS", 586.5): 28, ("mma.sync", 336.6): 4})
    assert compare(before, mixed).worse == []
    slow = rehearse("no-cublas@gpu02", "gpu-slow@gpu02/gpu1:factor=0.87", "-m", "gpu", nodes=8)
    assert findings(slow) == [("gpu-slow", "confirmed", "gpu02 GPU 1")]


def test_a_baseline_finds_what_the_whole_fleet_has_lost(rehearse, tmp_path):
    faults = [f"hbm-slow@gpu[01-03]/gpu{index}:factor=0.875" for index in range(4)]
    arguments = ("-k", "test_hbm")
    limits = {"gpu_hbm_pct": 70}
    rehearse(*arguments, limits=limits)
    assert rehearse(*arguments, *faults, limits=limits).verdict == "accepted"
    assert (
        rehearse(*arguments, *faults, f"--baseline={tmp_path / 'run0'}", limits=limits).verdict == "rejected"
    )


def test_an_unknown_model_is_held_to_its_like_and_says_so(rehearse):
    unknown = {"gpu_model": "NVIDIA H100 NVL"}
    results = rehearse("gpu-slow@gpu02/gpu1", "-m", "gpu", expect=unknown)
    assert findings(results) == [("gpu-slow", "confirmed", "gpu02 GPU 1")]
    assert any(
        term.startswith("NVIDIA H100 NVL has no floor (sustained BF16 rate, ") for term in terms(results)
    )
    alone = rehearse("-m", "gpu", nodes=1, rails=1, expect=unknown | {"gpus": 1})
    assert [check.not_made for check in alone.checks if check.name == "test_bf16_rate"] == [True]


def test_a_power_limit_that_is_meant_lowers_the_floors(rehearse):
    assert rehearse("-m", "gpu", expect={"power_limit_w": 400}).verdict == "accepted"


def test_a_missing_tool_blocks_only_an_inventory_that_asks_for_it(rehearse):
    lacks = (
        "no-libcuda@gpu02",
        *(f"tool-missing@gpu03:tool={each}" for each in ("lscpu", "chronyc", "timedatectl")),
    )
    results = rehearse(*lacks)
    assert (results.verdict, [term.kind for term in results.loose_terms]) == ("accepted", ["not_made"] * 3)
    assert any("on gpu02: the GPUs cannot be loaded: libcuda.so.1" in term for term in terms(results))
    asked = rehearse(*lacks, gpu={"required": True}, expect={"cpus": 224, "clock_sync": True})
    assert (asked.verdict, [each.cause for each in asked.findings]) == ("incomplete", ["tool-missing"] * 3)


def spans(results, benchmark):
    """When each node began it, in seconds after the first."""
    starts = {
        each.subjects[0].node: each.started for each in results.measurements if each.benchmark == benchmark
    }
    return [(start - min(starts.values())).seconds for start in starts.values()]


def test_the_burn_starts_in_stages_and_takes_as_long_at_any_size(rehearse):
    results = rehearse("-m", "gpu", nodes=10)
    assert spans(results, "gpu_burn") == pytest.approx(range(0, 20, 2), abs=1)
    assert set(spans(results, "hbm")) == {0}
    starts = [each.started for each in results.measurements]
    assert max(starts) - min(starts) < timedelta(seconds=80)


def test_no_more_nodes_burn_than_allowed(rehearse):
    results = rehearse("-m", "gpu", nodes=4, gpu={"nodes_at_once": 2})
    assert spans(results, "gpu_burn") == pytest.approx([0, 10, 56, 66], abs=1)


def test_the_soak_burns_the_gpus_for_as_long_as_it_loads_the_network(rehearse):
    results = rehearse("--soak=10m", "-k", "soak", "gpu-slow@gpu02/gpu1:after=600,factor=0.88")
    first = {
        name: min(m.started for m in results.measurements if m.benchmark == name)
        for name in ("soak", "gpu_soak")
    }
    assert abs(first["soak"] - first["gpu_soak"]) < timedelta(seconds=2)
    assert findings(results) == [("gpu-slow", "confirmed", "gpu02 GPU 1")]


def test_resuming_repeats_the_loads_only_where_they_no_longer_stand(rehearse, tmp_path):
    rehearse("-m", "gpu", "--soak=1m", "gpu-power-capped@gpu02/gpu1")
    mended = rehearse(f"--resume={tmp_path / 'run0'}")
    assert {each.subjects[0].node for each in mended.measurements if each.run is None} == {"gpu02"}
    longer = rehearse(f"--resume={tmp_path / 'run1'}", "--soak=2m")
    assert Counter(each.benchmark for each in longer.measurements if each.run is None) == {"gpu_soak": 12}
    assert (mended.verdict, longer.verdict) == ("accepted", "accepted")


def test_a_faulty_gpu_is_drawn_and_bundled_with_the_program_that_shows_it(tmp_path):
    inventory = write_inventory(tmp_path, 2, expect={"gpus": 2})
    done = run(inventory, "-m", "gpu", "--fault=hbm-errors@gpu02/gpu1")
    [part] = done.results["findings"][0]["parts"]
    assert (part["slot"], len(part["serial"]), done.bundles) == ("PCIe Slot 22", 13, ["rma/gpu02-gpu1.zip"])
    assert "tested with patterns, %" in done.page
    assert "Failed: gpu02 GPU1." in done.page
    with zipfile.ZipFile(done.folder / done.bundles[0]) as bundle:
        line, source = (
            bundle.read("reproduce.sh").decode().splitlines()[-1],
            bundle.read("files/memory_patterns-input.txt"),
        )
    assert line == "python3 -I -S - patterns --gpu=1 --deadline=90 < files/memory_patterns-input.txt"
    helped = subprocess.run([sys.executable, "-I", "-S", "-", "--help"], input=source, capture_output=True)
    assert b"Load one GPU." in helped.stdout


def test_the_plan_gives_the_draw(tmp_path):
    inventory = write_inventory(tmp_path, 10, gpu={"nodes_at_once": 5})
    done = command("plan", inventory, cwd=tmp_path)
    assert "The burn starts 40 GPUs within 16 s. They draw about 28.0 kW" in done.stdout
