import re
from xml.etree import ElementTree

import pytest
from support.node_samples import capture, corpus
from support.shared import CHECKOUT

from railcheck.tools import Unreadable, nvidia_smi
from railcheck.tools.nvidia_smi import Gpu, Process, Sample
from railcheck.tools.nvidia_smi_health import Health

SAMPLES = CHECKOUT / "tests/samples/gpu"
IDLE = "0, 00000000:2F:00.0, P8, 0, 1, 5, 16, 16, Not Active, Not Active, Not Active\n"
HOT = "0, 00000000:2F:00.0, P0, 100, 5, 5, 8, 16, Active, Active, Not Active\n"


def gpu_with(key, value):
    text, count = re.subn(rf"(  {key} +: ).*", rf"\g<1>{value}", capture("gpu/smi-q.txt"), count=1)
    assert count == 1
    return nvidia_smi.parse(text).gpus[0]


def test_h100_in_a_virtual_machine():
    report = nvidia_smi.parse(capture("gpu/smi-q.txt"))
    assert (report.driver, report.cuda) == ("580.178.04", "13.0")
    assert report.gpus == (
        Gpu(
            index=0,
            pci="0000:00:06.0",
            name="NVIDIA H100 80GB HBM3",
            uuid="GPU-00000000-1111-2222-3333-444444444444",
            serial="1650000000001",
            part_number="692-2G520-0200-502",
            vbios="96.00.DA.00.0C",
            memory_mib=81559,
            ecc_enabled=True,
            uncorrectable_ecc=0,
            sram_threshold_exceeded=False,
            remap_pending=False,
            remap_failed=False,
            retirement_pending=None,
            slowdowns=(),
            fabric_state=None,
            fabric_status=None,
            replays=0,
            lifetime_uncorrectable_ecc=0,
            exclusive=False,
            pending_modes=(),
            corrected_ecc=0,
            temperature_c=39,
            power_limit_w=700,
            default_power_limit_w=700,
            health=Health(),
            clique=None,
            has_c2c=False,
        ),
    )


def test_driver_460_has_older_names():
    report = nvidia_smi.parse(corpus("nvidia-smi-query/q-460-8x-a100.txt"))
    gpu = report.gpus[1]
    assert (report.driver, report.cuda, len(report.gpus)) == ("460.32.03", "11.2", 8)
    assert (gpu.index, gpu.pci, gpu.serial) == (1, "0002:00:00.0", "1323120061504")
    assert (gpu.part_number, gpu.ecc_enabled, gpu.slowdowns) == ("692-2G506-0200-000", True, ())
    assert (gpu.uncorrectable_ecc, gpu.sram_threshold_exceeded, gpu.fabric_state) == (0, None, None)


def test_driver_535_with_the_power_brake_on():
    gpus = nvidia_smi.parse(corpus("nvidia-smi-query/q-535-8x-h100.txt")).gpus
    assert [gpu.pci[5:7] for gpu in gpus] == ["19", "3b", "4c", "5d", "9b", "bb", "cb", "db"]
    assert gpus[0].slowdowns == ("HW Slowdown", "HW Power Brake Slowdown")
    assert (gpus[0].fabric_state, gpus[0].fabric_status) == ("Completed", "Success")


def test_driver_590():
    report = nvidia_smi.parse(corpus("nvidia-smi-query/q-590-1x-h200.txt"))
    (gpu,) = report.gpus
    assert (report.driver, gpu.name, gpu.memory_mib) == ("590.48.01", "NVIDIA H200", 143771)
    assert (gpu.vbios, gpu.fabric_state, gpu.remap_failed) == ("96.00.A5.00.03", "Completed", False)


def test_a_report_cut_short_is_refused():
    with pytest.raises(Unreadable, match="counts 8 GPUs but describes 0"):
        nvidia_smi.parse(corpus("nvidia-smi-query/q-535-h100-truncated.txt"))


@pytest.mark.parametrize(
    ("key", "value", "field", "expected"),
    [
        ("DRAM Uncorrectable", "2", "uncorrectable_ecc", 2),
        ("SRAM Uncorrectable SEC-DED", "1", "uncorrectable_ecc", 1),
        ("DRAM Correctable", "9", "uncorrectable_ecc", 0),
        ("SRAM Threshold Exceeded", "Yes", "sram_threshold_exceeded", True),
        ("Remapping Failure Occurred", "Yes", "remap_failed", True),
        ("Remapping Failure Occurred", "N/A", "remap_failed", None),
        ("Pending Page Blacklist", "Yes", "retirement_pending", True),
        ("HW Slowdown", "N/A", "slowdowns", None),
        ("Status", "Insufficient Resources", "fabric_status", "Insufficient Resources"),
    ],
)
def test_faults_and_absent_values(key, value, field, expected):
    assert getattr(gpu_with(key, value), field) == expected


def test_a_pending_remap_is_told_from_other_pending_settings():
    text = re.sub(r"(  Pending +: )No", r"\1Yes", capture("gpu/smi-q.txt"))
    assert nvidia_smi.parse(text).gpus[0].remap_pending is True


def test_ecc_counts_that_are_all_absent_are_not_zero():
    text = re.sub(r"(RAM Uncorrectable.*: )0", r"\1N/A", capture("gpu/smi-q.txt"))
    assert nvidia_smi.parse(text).gpus[0].uncorrectable_ecc is None


def test_double_bit_errors_of_older_gpus():
    counts = "            Single Bit\n                Total : 7\n"
    counts += "            Double Bit\n                Total : 3\n"
    text = re.sub(r"(?<= Volatile\n)(?: {12}.*\n)+", counts, capture("gpu/smi-q.txt"))
    assert nvidia_smi.parse(text).gpus[0].uncorrectable_ecc == 3


@pytest.mark.parametrize(
    "name", ["q-460-8x-a100", "q-590-1x-h200", "q-610-1x-rtx2080", "q-535-8x-h100", "q-590-1x-h100-mig"]
)
def test_real_reports_have_only_their_known_faults(name):
    known = {"q-535-8x-h100": {"slowdown"}, "q-590-1x-h100-mig": {"mig"}}.get(name, set())
    gpus = nvidia_smi.parse(corpus(f"nvidia-smi-query/{name}.txt")).gpus
    assert {concern for gpu in gpus for concern in gpu.health.faults} == known
    assert not any(gpu.health.unread for gpu in gpus)


@pytest.mark.parametrize("name", ["b200", "gb200", "gb300"])
def test_the_fabric_health_of_real_blackwell_nodes_is_good(name):
    text = capture("gpu/smi-q.txt")
    for value in ElementTree.fromstring(corpus(f"nvidia-smi-query/q-x-{name}.xml")).find("gpu/fabric/health"):
        key = value.tag.replace("_", " ")
        text, count = re.subn(rf"(?i)(\n {{12}}{key} +: ).*", rf"\g<1>{value.text}", text)
        assert count == 1
    assert nvidia_smi.parse(text).gpus[0].health == Health()


def test_driver_610_notes_that_its_version_fields_will_go():
    real = nvidia_smi.parse(corpus("nvidia-smi-query/q-610-1x-rtx2080.txt"))
    assert (real.driver, real.cuda) == ("610.57.04", "13.3")


@pytest.mark.parametrize("dropped", ["Driver Version|CUDA Version", "KMD Version|CUDA UMD Version"])
def test_either_name_of_a_version_is_enough(dropped):
    text = re.sub(rf"\n(?:{dropped}) .*", "", (SAMPLES / "smi-610-version.txt").read_text())
    report = nvidia_smi.parse(text)
    assert (report.driver, report.cuda) == ("610.57.04", "13.3")


@pytest.mark.parametrize(
    ("key", "value", "concern"),
    [
        ("GPU Recovery Action", "Reboot", "reset"),
        ("GPU Recovery Action", "An action of the future", "reset"),
        ("Product Brand", "GPU requires reset", "reset"),
        ("Channel Repair Pending", "Yes", "rows"),
        ("TPC Repair Pending", "Yes", "rows"),
        ("Unrepairable Memory", "Yes", "rows"),
        ("None", "1 bank(s)", "rows"),
        ("SW Thermal Slowdown", "Active", "slowdown"),
        ("HW Power Brake Slowdown", "Active", "slowdown"),
        ("Summary", "Limited Capacity", "fabric"),
        ("Bandwidth", "Degraded", "fabric"),
        ("Route Recovery in progress", "True", "fabric"),
        ("Route Unhealthy", "True", "fabric"),
        ("Access Timeout Recovery", "True", "fabric"),
        ("Incorrect Configuration", "No Partition", "fabric"),
        ("Partition Assigned", "False", "fabric"),
        ("Compute Mode", "Prohibited", "compute"),
        ("Image Version", "Corrupted infoROM", "inforom"),
    ],
)
def test_a_bad_value_is_a_fault_of_one_concern(key, value, concern):
    health = gpu_with(key, value).health
    assert (list(health.faults), health.unread) == ([concern], {})


@pytest.mark.parametrize("value", ["Maybe", "Unknown Error", "ERR!", "Insufficient Permissions"])
@pytest.mark.parametrize(
    ("key", "concern"),
    [("Unrepairable Memory", "rows"), ("DRAM Uncorrectable", "ecc"), ("Route Unhealthy", "fabric")],
)
def test_an_odd_value_costs_only_its_concern(key, value, concern):
    health = gpu_with(key, value).health
    assert (health.faults, list(health.unread), health.error) == ({}, [concern], None)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("Fan Speed", "ERR!"),
        ("Serial Number", "Unknown Error"),
        ("Replays Since Reset", "many"),
        ("SW Power Cap", "Active"),
        ("Compute Mode", "Exclusive_Process"),
        ("GPU Recovery Action", "Requested functionality has been deprecated"),
        ("GPU Recovery Action", "None [Deprecated; use another field]"),
        ("EGM", "disabled\n    A Field Of The Future : Yes"),
    ],
)
def test_what_says_nothing_of_health(key, value):
    assert gpu_with(key, value).health == Health()


@pytest.mark.parametrize("key", ["Reset Required", "Drain and Reset Recommended"])
def test_older_drivers_ask_for_a_reset_in_other_words(key):
    gpu = gpu_with("Module Id", f"1\n    GPU Reset Status\n        {key} : Yes")
    assert gpu.health.fault("reset") == f"{key} is Yes"


def test_an_error_beside_a_sections_title_is_no_pass():
    text = re.sub(r"(?<=    Remapped Rows)(\n     .*)+", " : Unknown Error", capture("gpu/smi-q.txt"))
    assert list(nvidia_smi.parse(text).gpus[0].health.unread) == ["rows"]


def test_samples_beside_errors_and_warnings():
    lost = "Unable to determine the device handle for GPU2: 0000:3B:00.0: Unknown Error\n"
    hung = (
        "1, 00000000:30:00.0, [GPU requires reset], [N/A], ERR!, 5, 16, 16, [Unknown Error], [N/A], [N/A]\n"
    )
    assert nvidia_smi.parse_samples(hung + lost + IDLE) == (
        Sample(1, "0000:30:00.0", None, 5, 16, 16, None, "GPU requires reset"),
        Sample(0, "0000:2f:00.0", 1, 5, 16, 16, ()),
    )


def test_sleeping_nvlinks_are_up():
    assert nvidia_smi.parse_nvlinks((SAMPLES / "nvlink-sleep.txt").read_text()) == dict.fromkeys(range(8), 18)


def test_mig_hides_the_nvlinks():
    assert nvidia_smi.parse_nvlinks(corpus("nvidia-smi-nvlink/h100-mig.txt")) == {0: None}


def test_one_gpus_error_leaves_the_others_nvlinks_counted():
    text = "".join(
        f"GPU {index}: NVIDIA H100 (UUID: GPU-{index})\n\t Link 0: {state}\n"
        for index, state in enumerate(["26.562 GB/s", "ERR!", "<inactive>"])
    )
    assert nvidia_smi.parse_nvlinks(text) == {0: 1, 1: None, 2: 0}


def test_a_warning_does_not_hide_a_process():
    text = (
        capture("gpu/compute-apps.txt")
        + "41, python, 7 MiB\nWARNING: infoROM is corrupted at gpu 0000:3B:00.0\n"
    )
    assert nvidia_smi.parse_processes(text) == (Process(41, "python", 7),)


def test_joined_samples():
    assert nvidia_smi.parse_samples(IDLE + "\n" + HOT) == (
        Sample(0, "0000:2f:00.0", 1, 5, 16, 16, ()),
        Sample(0, "0000:2f:00.0", 5, 5, 8, 16, ("HW Slowdown", "HW Thermal Slowdown")),
    )


@pytest.mark.parametrize(("gpu", "pci"), [("h200", "0000:83:00.0"), ("h100-mig", "0000:00:09.0")])
def test_sampled_columns_of_a_real_query(gpu, pci):
    header, row = corpus(f"nvidia-smi-query/query-gpu-csv-590-{gpu}-all-fields.txt").splitlines()[:2]
    cells = {
        name.split()[0]: cell.removesuffix(" %")
        for name, cell in zip(header.split(", "), row.split(", "), strict=True)
    }
    line = ", ".join(cells[field.replace("throttle", "event")] for field in nvidia_smi.SAMPLE_FIELDS)
    assert nvidia_smi.parse_samples(line) == (Sample(0, pci, 5, 5, 16, 16, ()),)


def test_a_refused_query_gives_no_samples():
    with pytest.raises(Unreadable, match="not a valid field"):
        nvidia_smi.parse_samples(capture("gpu/bad-field.txt"))


@pytest.mark.parametrize(
    ("name", "active"),
    [
        ("1x-h200-all-up", [18]),
        ("8x-a100-all-up", [12] * 8),
        ("8x-v100-inactive-links", [6, 6, 6, 4, 5, 4, 5]),
        ("unattributed-2x-h100-pcie-bridged-inactive", [12, 12]),
    ],
)
def test_active_nvlinks(name, active):
    assert nvidia_smi.parse_nvlinks(corpus(f"nvidia-smi-nvlink/{name}.txt")) == dict(enumerate(active))


def test_a_gpu_with_all_nvlinks_down():
    text = "GPU 0: NVIDIA A100 (UUID: GPU-1)\n"
    text += "NVML: Unable to retrieve NVLink information as all links are inActive\n"
    assert nvidia_smi.parse_nvlinks(text) == {0: 0}


def test_processes():
    idle = capture("gpu/compute-apps.txt")
    assert nvidia_smi.parse_processes(idle) == ()
    busy = idle + "41, python, 70000 MiB\n42, a, b, [N/A]\n"
    assert nvidia_smi.parse_processes(busy) == (Process(41, "python", 70000), Process(42, "a, b", None))


@pytest.mark.parametrize(
    ("exit_code", "text", "expected"),
    [
        (255, "Failed to initialize NVML: Driver/library version mismatch", "driver-library-mismatch"),
        (255, "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error", "gpu-off-bus"),
        (15, "", "gpu-off-bus"),
        (9, "NVIDIA-SMI has failed", "driver-not-loaded"),
        (0, "", None),
        (None, "", None),
    ],
)
def test_failures(exit_code, text, expected):
    assert nvidia_smi.failure(exit_code, text) == expected
