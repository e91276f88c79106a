"""Real B200, GB200 and GB300 values, put from the corpus's XML into the text of a real `nvidia-smi -q`."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from support import static_suite
from support.shared import shared_file

from railcheck.tools import nvidia_smi

FIELDS = {
    ("", "Product Name"): "product_name",
    ("", "Persistence Mode"): "persistence_mode",
    ("", "Serial Number"): "serial",
    ("", "VBIOS Version"): "vbios_version",
    ("", "GPU C2C Mode"): "c2c_mode",
    ("", "GPU Recovery Action"): "gpu_recovery_action",
    ("", "Compute Mode"): "compute_mode",
    ("MIG Mode", "Current"): "mig_mode/current_mig",
    ("MIG Mode", "Pending"): "mig_mode/pending_mig",
    ("Inforom Version", "Image Version"): "inforom_version/img_version",
    ("PCI", "Replays Since Reset"): "pci/replay_counter",
    ("FB Memory Usage", "Total"): "fb_memory_usage/total",
    ("Clocks Event Reasons", "HW Slowdown"): ".//clocks_event_reason_hw_slowdown",
    ("Clocks Event Reasons", "HW Thermal Slowdown"): ".//clocks_event_reason_hw_thermal_slowdown",
    ("Clocks Event Reasons", "HW Power Brake Slowdown"): ".//clocks_event_reason_hw_power_brake_slowdown",
    ("Clocks Event Reasons", "SW Thermal Slowdown"): ".//clocks_event_reason_sw_thermal_slowdown",
    ("ECC Mode", "Current"): "ecc_mode/current_ecc",
    ("ECC Mode", "Pending"): "ecc_mode/pending_ecc",
    ("ECC Errors", "DRAM Correctable"): "ecc_errors/volatile/dram_correctable",
    ("ECC Errors", "DRAM Uncorrectable"): "ecc_errors/volatile/dram_uncorrectable",
    ("ECC Errors", "SRAM Threshold Exceeded"): ".//sram_threshold_exceeded",
    ("ECC Errors", "Channel Repair Pending"): ".//channel_repair_pending",
    ("Remapped Rows", "Pending"): ".//remapped_row_pending",
    ("Remapped Rows", "Remapping Failure Occurred"): ".//remapped_row_failure",
    ("Remapped Rows", "None"): ".//row_remapper_histogram_none",
    ("Temperature", "GPU Current Temp"): "temperature/gpu_temp",
    ("GPU Power Readings", "Current Power Limit"): "gpu_power_readings/current_power_limit",
    ("GPU Power Readings", "Default Power Limit"): "gpu_power_readings/default_power_limit",
    ("Module Power Readings", "Current Power Limit"): "module_power_readings/current_power_limit",
    ("Fabric", "State"): "fabric/state",
    ("Fabric", "Status"): "fabric/status",
    ("Fabric", "CliqueId"): "fabric/cliqueId",
    ("Fabric", "ClusterUUID"): "fabric/clusterUuid",
    ("Fabric", "Summary"): "fabric/health/summary",
    ("Fabric", "Bandwidth"): "fabric/health/bandwidth",
    ("Fabric", "Route Recovery in progress"): "fabric/health/route_recovery_in_progress",
    ("Fabric", "Route Unhealthy"): "fabric/health/route_unhealthy",
    ("Fabric", "Access Timeout Recovery"): "fabric/health/access_timeout_recovery",
    ("Fabric", "Incorrect Configuration"): "fabric/health/incorrect_configuration",
}
"""By section and name in the text."""


def form():
    return (
        shared_file("corpus/nvidia-smi-query/q-590-1x-h200.txt").read_text().split("GPU 00000000:83:00.0\n")
    )


def block(gpu):
    lines, section, filled = [], "", set()
    for line in form()[1].splitlines():
        name, colon, _ = line.partition(" : ")
        if re.match(r" {4}\S", line):
            section = "" if colon else line.strip()
        if path := FIELDS.get((section, name.strip())):
            line = f"{name} : {gpu.findtext(path).strip()}"
            filled.add(path)
        lines.append(line)
    assert filled == set(FIELDS.values())
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("model", "profile", "watts"),
    [("b200", "hgx-b200", 1000), ("gb200", "gb200-nvl72", 1200), ("gb300", "gb300-nvl72", 1400)],
)
def test_real_values_pass_the_static_checks_of_their_profile(model, profile, watts):
    real = ElementTree.parse(shared_file(f"corpus/nvidia-smi-query/q-x-{model}.xml")).findall("gpu")
    count = 8 if model == "b200" else 4

    def put_in(records):
        for record in records.values():
            output = record.outputs["nvidia-smi"]
            addresses = re.findall(r"^GPU \S+$", output.stdout, re.MULTILINE)
            head = re.sub(r"(Attached GPUs +: )1", rf"\g<1>{count}", form()[0])
            blocks = (f"{address}\n{block(real[n % len(real)])}" for n, address in enumerate(addresses))
            record.outputs["nvidia-smi"] = replace(output, stdout=head + "".join(blocks))

    run = static_suite.run(
        static_suite.infiniband(2, profile=profile, expect={"gpus": count}), records=put_in
    )

    assert (run.failed, run.unchecked) == ({}, {})
    status = run.fleet.node("gpu01").gpus[0].status
    assert (status.power_limit_w, status.has_c2c, bool(status.clique)) == (watts, count == 4, count == 4)
    assert count == 8 or run.outcome("test_nvlink_clique[gpu01]") == "passed"


def test_a_driver_that_does_not_know_the_gpu_is_read_by_its_pci_id():
    text = "GPU 00000008:01:00.0\n".join(form()).replace("0x233510DE", "0x294110DE")
    [gpu] = nvidia_smi.parse(text.replace("NVIDIA H200", "NVIDIA Graphics Device")).gpus
    assert (gpu.name, gpu.pci) == ("NVIDIA GB200", "0008:01:00.0")
