"""The GPU checks on samples in the tools' own form, planted in a node of eight GPUs."""

import re
from dataclasses import replace

import pytest
from support.node_samples import corpus
from support.shared import CHECKOUT
from support.static_suite import rails, roce, run

from railcheck import Limits
from railcheck.judge import gpu_load
from railcheck.judge.catalogue.perftest.commands import require_gpudirect
from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.gpu import is_capped
from railcheck.tools import nvidia_smi
from railcheck.tools.nvidia_smi import parse_samples

REPORT_CHECKS = ["test_gpu_recovery", "test_gpu_modes", "test_ecc", "test_row_remap", "test_slowdown"]
GPU_CHECKS = [*REPORT_CHECKS, "test_gpu_count", "test_gpu_model", "test_inforom", "test_xid", "test_nvlinks"]
GPU_CHECKS += ["test_nvlink_pattern", "test_fabric_state", "test_dcgm"]
LOST = "Unable to determine the device handle for GPU3: 0000:69:00.0: Unknown Error\n"


def sample(name):
    return (CHECKOUT / "tests/samples/gpu" / name).read_text()


def planted(outputs, *faults, exit_code=0, **inventory):
    """Each output is a text, or a function of the simulator's."""

    def plant(records):
        for name, new in outputs.items():
            key = keys.as_root(name) if keys.as_root(name) in records["gpu02"].outputs else name
            old = records["gpu02"].outputs[key]
            text = new(old.stdout) if callable(new) else new
            assert text != old.stdout
            records["gpu02"].outputs[key] = replace(old, stdout=text, exit_code=exit_code)

    return run(roce(3, expect={"gpus": 8}, **inventory), *faults, records=plant)


def diagnosed(new):
    """With this text, or this function of the simulator's, from DCGM on gpu02."""

    def plant(attempts):
        [attempt] = [each for each in attempts if each.request.nodes == ("gpu02",)]
        text = new(attempt.output.stdout) if callable(new) else new
        attempt.outputs["job"] = "gpu02", replace(attempt.output, stdout=text)

    return run(roce(3, expect={"gpus": 8}, dcgm_level=3), attempts=plant)


def blamed(result, outcome="failed"):
    """The cause and the GPU, by check."""
    errors = {name: result.errors(outcome).get(f"{name}[gpu02]") for name in GPU_CHECKS}
    return {name: (error.cause, error.at and error.at.gpu) for name, error in errors.items() if error}


def with_value(text, gpu, key, value):
    parts = re.split(r"(?=\nGPU 0000)", text)
    parts[gpu + 1], count = re.subn(rf"(  {key} +: ).*", rf"\g<1>{value}", parts[gpu + 1], count=1)
    assert count == 1
    return "".join(parts)


def logged(*messages):
    return lambda log: log + "".join(f"[9000000.0] NVRM: {message}\n" for message in messages)


@pytest.mark.parametrize(
    ("name", "failed"),
    [
        ("610-version", {}),
        ("recovery-action", {"test_gpu_recovery": ("gpu-needs-reset", 6)}),
        ("fabric-health", {"test_fabric_state": ("fabric-state-bad", 1)}),
        ("memory-repair", {"test_row_remap": ("hbm-row-remap", 0)}),
        ("requires-reset", {"test_gpu_recovery": ("gpu-needs-reset", 3)}),
    ],
)
def test_a_report_fails_the_right_check_on_the_right_gpu(name, failed):
    result = planted({reads.NVIDIA_SMI.key: sample(f"smi-{name}.txt")})
    assert blamed(result) == failed
    assert set(blamed(result, "not_checked").values()) <= set(failed.values())


def test_mig_is_a_setting():
    result = planted(
        {reads.NVIDIA_SMI.key: sample("smi-mig-enabled.txt"), reads.NVLINK.key: sample("nvlink-mig.txt")}
    )
    assert blamed(result) == {"test_gpu_modes": ("mig-enabled", None)}
    unchecked = blamed(result, "not_checked")
    assert unchecked["test_nvlinks"][0] == "mig-enabled"
    assert {cause for cause, _ in unchecked.values()} == {"mig-enabled"}


def test_the_nvlink_query_alone_can_tell_of_mig():
    result = planted({reads.NVLINK.key: sample("nvlink-mig.txt")})
    assert (blamed(result), blamed(result, "not_checked")) == ({}, {"test_nvlinks": ("mig-enabled", None)})


def test_a_reset_for_a_memory_repair_has_one_cause():
    result = planted({}, "hbm-row-remap@gpu02/gpu2", "gpu-needs-reset@gpu02/gpu2")
    assert blamed(result) == {"test_row_remap": ("hbm-row-remap", 2)}
    assert set(blamed(result, "not_checked").values()) == {("hbm-row-remap", 2)}


def test_seven_gpus_are_judged_beside_one_that_requires_a_reset():
    text = with_value(sample("smi-requires-reset.txt"), 5, "DRAM Uncorrectable", "2")
    assert blamed(planted({reads.NVIDIA_SMI.key: text}, "nvlink-down@gpu02/gpu7")) == {
        "test_gpu_recovery": ("gpu-needs-reset", 3),
        "test_ecc": ("gpu-ecc-errors", 5),
        "test_nvlinks": ("nvlink-down", 7),
    }


@pytest.mark.parametrize(
    "stand_in", ["\n" + LOST, "\nGPU 00000000:69:00.0\n    Product Name : GPU is lost\n"]
)
def test_seven_gpus_keep_their_numbers_beside_a_lost_one(stand_in):
    parts = re.split(r"(?=\nGPU 0000)", with_value(sample("smi-610-version.txt"), 5, "HW Slowdown", "Active"))
    parts[4] = stand_in
    result = planted({reads.NVIDIA_SMI.key: "".join(parts)}, exit_code=15)
    assert blamed(result)["test_slowdown"] == ("gpu-thermal-throttle", 5)
    assert "0000:69:00.0 has fallen off the bus" in result.failed["test_gpu_count[gpu02]"][1]
    assert blamed(result, "not_checked")["test_ecc"][0] == "gpu-off-bus"


def test_a_gpu_whose_part_ends_at_an_error_passes_nothing():
    parts = re.split(r"(?=\nGPU 0000)", sample("smi-610-version.txt"))
    parts[4] = parts[4].partition("    Serial Number")[0] + "    Serial Number : Unknown Error\n"
    result = planted({reads.NVIDIA_SMI.key: "".join(parts)})
    assert blamed(result) == {"test_gpu_recovery": ("gpu-needs-reset", 3)}
    assert set(REPORT_CHECKS[1:]) <= set(blamed(result, "not_checked"))


def test_one_odd_field_costs_one_check():
    result = planted({reads.NVIDIA_SMI.key: lambda text: with_value(text, 2, "HW Slowdown", "Unknown Error")})
    assert (blamed(result), blamed(result, "not_checked")) == (
        {},
        {"test_slowdown": ("output-unreadable", 2)},
    )


@pytest.mark.parametrize(
    ("code", "outcome", "cause"),
    [(14, "failed", "inforom-corrupt"), (255, "not_checked", "output-unreadable")],
)
def test_a_whole_report_with_a_bad_exit_is_judged_but_not_accepted(code, outcome, cause):
    result = planted({reads.NVIDIA_SMI.key: lambda text: text + "\n"}, exit_code=code)
    assert blamed(result, outcome) == {"test_inforom": (cause, None)}
    assert result.outcome("test_ecc[gpu02]") == "passed"


@pytest.mark.parametrize("error", ["ERR!", "Unknown Error", "[GPU requires reset]"])
def test_one_gpus_errors_in_the_topology_cost_only_its_own_checks(error):
    result = planted({reads.TOPOLOGY.key: lambda text: re.sub(r"\nGPU1\t.*", f"\nGPU1\t{error}", text)})
    assert result.unchecked == {
        "test_gpu_distance[gpu02-mlx5_1]": "output-unreadable",
        "test_nvlink_pattern[gpu02]": "output-unreadable",
    }
    assert blamed(result, "not_checked")["test_nvlink_pattern"] == ("output-unreadable", 1)


def test_a_gpu_that_does_not_count_its_nvlinks_is_named_and_not_accused():
    result = planted({reads.NVLINK.key: lambda text: re.sub(r"(GPU 4: .*\n)(\t.*\n)+", r"\1ERR!\n", text)})
    assert (blamed(result), blamed(result, "not_checked")) == ({}, {"test_nvlinks": ("output-unreadable", 4)})


def test_a_bridged_gpu_is_not_blamed_for_its_partners_mode():
    inventory = roce(2, profile="pcie", expect={"gpus": 2, "nvlinks": 4})
    result = run(inventory, "mig-enabled@gpu02/gpu0", "nvlink-down@gpu02/gpu1:links=4")
    assert blamed(result) == {"test_gpu_modes": ("mig-enabled", 0)}


def test_a_gpu_that_failed_to_start_is_not_called_hidden():
    assert blamed(planted({}, "gpus-hidden@gpu02/gpu7"), "not_checked")["test_gpu_count"][0] == "gpus-hidden"
    log = logged("GPU 0000:99:00.0: RmInitAdapter failed! (0x62:0x40:2015)")
    assert blamed(planted({reads.DMESG.key: log}, "gpus-hidden@gpu02/gpu7")) == {
        "test_gpu_count": ("gpu-missing", None)
    }


def test_a_reset_that_only_the_kernel_log_requires():
    line = sample("dmesg-reset-required.txt").splitlines()[-1].partition("NVRM: ")[2]
    assert blamed(planted({reads.DMESG.key: logged(line)})) == {"test_xid": ("gpu-xid", None)}
    both = planted({reads.DMESG.key: logged(line)}, "gpu-needs-reset@gpu02/gpu6")
    assert blamed(both) == {"test_gpu_recovery": ("gpu-needs-reset", 6)}


def test_the_gpu_with_the_error_is_named_though_all_ask_for_a_reboot():
    action = "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
    log = logged(*(f"Xid (PCI:0000:{bus}:00): {action}" for bus in ("0d", "21", "35")))
    assert blamed(planted({reads.DMESG.key: log}, "gpu-xid@gpu02/gpu2:code=46")) == {
        "test_xid": ("gpu-xid", 2)
    }
    report = {reads.NVIDIA_SMI.key: lambda text: re.sub("(Recovery Action +: )None", r"\1Reboot", text)}
    assert blamed(planted(report, "gpu-xid@gpu02/gpu2:code=46")) == {
        "test_gpu_recovery": ("gpu-needs-reset", 2),
        "test_xid": ("gpu-xid", 2),
    }


@pytest.mark.parametrize("name", ["dcgmi-3-skipped.json", "dcgmi-4-skipped.json"])
def test_skipped_dcgm_tests_are_no_pass(name):
    result = diagnosed(sample(name))
    assert blamed(result, "not_checked") == {"test_dcgm": ("dcgm-skipped", None)}


def test_dcgm_passes_with_the_tests_that_it_always_skips():
    result = planted({}, dcgm_level=4).results["test_dcgm[gpu02]"]
    assert (result.outcome, result.trail.notes) == (
        "passed",
        ["DCGM skipped tests that not every node can run: eud, pulse_test"],
    )


@pytest.mark.parametrize("status", ["Skip", "Warn", "Not Run", "Splendid"])
def test_only_a_dcgm_pass_is_a_pass(status):
    def change(text):
        before, _, after = text.rpartition('"Pass"')
        return f'{before}"{status}"{after}'

    result = diagnosed(change)
    assert blamed(result, "not_checked") == {"test_dcgm": ("dcgm-skipped", 7)}


def test_dcgm_must_have_tested_every_gpu():
    result = diagnosed(sample("dcgmi-4-skipped.json").replace("Skip", "Pass"))
    assert str(result.errors("not_checked")["test_dcgm[gpu02]"]).endswith("on GPU 2, 3, 4, 5, 6, 7")


def test_exclusive_mode_blocks_only_a_gpu_that_rails_share():
    def exclusive(model):
        model.node("gpu02").gpus[0].compute_mode = "Exclusive_Process"

    own = run(roce(2), model=exclusive)
    assert (own.failed, own.unchecked) == ({}, {})
    require_gpudirect(own.fleet.node("gpu02").rails[0])
    shared = run(roce(2, fabric={"rails": rails(gpu=0)}), model=exclusive)
    with pytest.raises(NotChecked, match="2 rails use it at once"):
        require_gpudirect(shared.fleet.node("gpu02").rails[0])


@pytest.mark.parametrize(
    ("first", "second", "cause", "gpu"),
    [
        ("[Unknown Error]", "Active", "gpu-thermal-throttle", 1),
        ("[GPU requires reset]", "Not Active", "gpu-needs-reset", 0),
    ],
)
def test_samples_are_judged_beside_a_gpu_that_prints_errors(first, second, cause, gpu):
    rows = (
        f"{n}, 00000000:2{n}:00.0, P0, 100, 5, 5, 16, 16, {each}, {each}, N/A\n"
        for n, each in enumerate((first, second))
    )
    with pytest.raises(Failure) as failure:
        gpu_load.expect_full_speed(
            run(roce(2)).fleet.node("gpu02"), (0, 1), list(parse_samples("".join(rows)))
        )
    assert (failure.value.cause, failure.value.at.gpu) == (cause, gpu)


def test_an_unknown_xid_is_neither_a_pass_nor_an_accusation():
    result = planted({}, "xid-unknown@gpu02/gpu4")
    assert (blamed(result), blamed(result, "not_checked")) == ({}, {"test_xid": ("xid-unknown", 4)})


def test_what_the_others_log_of_a_lost_gpu_does_not_accuse_them():
    result = planted({}, "gpu-off-bus@gpu02/gpu3", "gpu-xid@gpu02/gpu1:code=74")
    assert blamed(result) == {"test_gpu_count": ("gpu-off-bus", 3)}
    result = planted({}, "gpu-off-bus@gpu02/gpu3", "gpu-xid@gpu02/gpu5:code=48")
    assert blamed(result)["test_xid"] == ("gpu-xid", 5)


@pytest.mark.parametrize("name", ["q-460-8x-a100", "q-535-8x-h100", "q-590-1x-h200"])
def test_the_corpus_passes_the_limits_at_rest(name):
    gpus, limits = nvidia_smi.parse(corpus(f"nvidia-smi-query/{name}.txt")).gpus, Limits()
    assert max(gpu.temperature_c for gpu in gpus) <= limits.gpu_idle_temperature_c
    assert max(gpu.corrected_ecc for gpu in gpus) <= limits.gpu_corrected_ecc_total
    assert not any(is_capped(gpu.power_limit_w, gpu.default_power_limit_w) for gpu in gpus)
