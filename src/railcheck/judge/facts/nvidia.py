"""A node's NVIDIA driver, and what it says of the GPUs as a whole."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.host import Host
from railcheck.judge.subject import Subject
from railcheck.tools import dcgmi, nvidia_smi, nvidia_smi_text, topology, versions, xids
from railcheck.tools.nvidia_smi_health import Concern

T = TypeVar("T")

_HARDWARE_FAILURES = {
    "power-cable": "nvidia-smi reports a GPU whose power cables are not attached",
    "interrupt-problem": "nvidia-smi reports a GPU with an interrupt problem",
}


_GPU_VENDORS = {"10DE": "NVIDIA", "1002": "AMD", "8086": "Intel", "1DA3": "Intel"}
_COMPUTE_DEVICE = re.compile(r"pci:v0000(\w{4}).*bc(?:03sc02|03sc80|12)|pci:v0000(10DE).*bc03")
"""A 3D controller, another display controller or an accelerator. Of others' VGA cards nothing is known."""


def other_vendor(files: Mapping[str, str]) -> str | None:
    """Of the GPUs on the bus, if none is NVIDIA's."""
    devices = (_COMPUTE_DEVICE.match(text) for path, text in files.items() if path.endswith("/modalias"))
    vendors = {_GPU_VENDORS.get(device[1] or device[2]) for device in devices if device}
    return None if "NVIDIA" in vendors else min(filter(None, vendors), default=None)


class Nvidia:
    def __init__(self, node: Host) -> None:
        self._node = node
        self._evidence = node.evidence

    @fact
    def driver(self) -> str:
        """The version of the loaded kernel module."""
        if versions.DRIVER_PATH in self._evidence.record.files:
            return self._evidence.parse_file(versions.DRIVER_PATH, versions.parse_driver)
        # A sandbox can hide the file from a driver that works.
        if (output := self._evidence.attempt(reads.NVIDIA_SMI.key)) and output.ok:
            return self._evidence.read(reads.NVIDIA_SMI).driver
        if vendor := other_vendor(self._evidence.record.files):
            raise NotChecked(
                f"the GPUs are {vendor}'s, which railcheck does not support", cause="gpu-unsupported"
            )
        if output and not output.problem:
            self._evidence.output(reads.NVIDIA_SMI.key)
        raise NotChecked("the NVIDIA driver is not loaded", cause="driver-not-loaded")

    @fact
    def report(self) -> nvidia_smi.Report:
        """Only of a working driver with all its GPUs."""
        if lost := self._partial_report.lost:
            raise self._off_bus(list(lost))
        return self._partial_report

    @fact
    def gpus(self) -> list[Gpu]:
        """Not checked while one is missing, since the indices of the others may have shifted."""
        return [Gpu(self._node, status) for status in self.report.gpus] if self._node.expect.gpus else []

    @fact
    def processes(self) -> list[str]:
        """Also beside a GPU that is lost, as the others may carry a job."""
        if not (self._node.expect.gpus and self.driver):
            return []
        processes = self._evidence.read(reads.GPU_PROCESSES)
        return list(dict.fromkeys(f"{process.name} (pid {process.pid})" for process in processes))

    def require_gpus(self) -> None:
        """Not checked unless the driver works and has all its GPUs."""
        _ = self.report

    @fact
    def answering(self) -> list[Gpu]:
        """The GPUs that can be judged: all of them, or those beside one that the driver has lost."""
        if self._partial_report.lost:
            return [Gpu(self._node, status) for status in self._partial_report.gpus]
        return self.gpus

    def faults(self, concern: Concern) -> dict[Gpu, str]:
        """What `nvidia-smi -q` shows to be wrong in that respect, on the GPUs that answer."""
        return {gpu: fault for gpu in self.answering if (fault := gpu.health.fault(concern))}

    def require_answers(self, concern: Concern) -> None:
        """Not checked unless every GPU gave those fields. It comes after `faults` has been judged."""
        self.require_gpus()
        for gpu in self.gpus:
            if text := gpu.health.unread.get(concern):
                raise gpu.unanswered(f"nvidia-smi prints {text}")

    @property
    def exits_for_inforom(self) -> bool:
        """Whether the exit code tells of a corrupt InfoROM, which the report itself may not."""
        return nvidia_smi.failure(self.exit_code, "") == "inforom-corrupt"

    @property
    def exit_code(self) -> int | None:
        """Of `nvidia-smi -q`, which can fail after printing a whole report."""
        return self._evidence.output(reads.NVIDIA_SMI.key).exit_code

    @fact
    def active_nvlinks(self) -> dict[int, int]:
        """By GPU index, for the GPUs that say."""
        gpus, output = self.answering, self._evidence.output(reads.NVLINK.key)
        active = self._parse_beside_faults(reads.NVLINK.key, reads.NVLINK.parse)
        unlisted = 0 if output.ok and nvidia_smi_text.NO_HANDLE not in output.text else None
        counts = {gpu.index: active.get(gpu.index, unlisted) for gpu in gpus if not gpu.obstacle}
        if known := {index: count for index, count in counts.items() if count is not None}:
            return known
        raise self.why_no_nvlink_count(gpus[0])

    def why_no_nvlink_count(self, gpu: Gpu) -> NotChecked:
        says_mig = "in MIG mode" in self._evidence.output(reads.NVLINK.key).text
        if says_mig and not any(each.obstacle for each in self.answering):
            return NotChecked("nvidia-smi counts no NVLinks in MIG mode", cause="mig-enabled")
        return gpu.unanswered("nvidia-smi does not count its NVLinks")

    @fact
    def partial_topology(self) -> topology.Topology:
        """It may lack GPUs that did not answer."""
        _ = self.answering
        return self._parse_beside_faults(reads.TOPOLOGY.key, reads.TOPOLOGY.parse)

    @fact
    def topology(self) -> topology.Topology:
        self.require_gpus()
        for gpu in self.answering:
            if gpu.index in self.partial_topology.silent:
                raise gpu.unanswered("nvidia-smi's topology has errors in its place")
        return self.partial_topology

    @fact
    def fabric_manager_state(self) -> str:
        """systemd's word for it: `active`, `inactive`, `failed`. A process that runs is active too."""
        if (process := self._evidence.attempt(reads.FABRIC_MANAGER_PROCESS.key)) and process.ok:
            return "active"
        return self._evidence.read(reads.FABRIC_MANAGER_STATE)

    @fact
    def fabric_manager_version(self) -> str:
        return self._evidence.read(reads.FABRIC_MANAGER_VERSION)

    @fact
    def diagnostic(self) -> dcgmi.Diagnostic:
        """DCGM's, which needs the `dcgm` probe."""
        for gpu in self.gpus:
            if gpu.health.fault("mig"):
                raise gpu.unanswered("DCGM cannot test it")
        if self.processes:
            raise NotChecked("DCGM was not run, as other processes are using the GPUs", cause="node-busy")
        if self._evidence.attempt(keys.DCGM) is None:
            raise NotChecked(
                "DCGM was not run: the node is in use, or the run ended first", cause="node-busy"
            )
        return self._parse_beside_faults(keys.DCGM, dcgmi.parse)

    @fact
    def _partial_report(self) -> nvidia_smi.Report:
        """A lost GPU keeps its index. One that is simply absent shifts the others', so nothing is judged."""
        driver: str = self.driver
        output = self._evidence.output(reads.NVIDIA_SMI.key)
        failure = nvidia_smi.failure(output.exit_code, output.text)
        if failure == "driver-library-mismatch":
            raise NotChecked(f"the NVIDIA libraries do not match the loaded driver, {driver}", cause=failure)
        if failure == "driver-not-loaded":
            raise NotChecked("nvidia-smi cannot reach the NVIDIA driver", cause=failure)
        if failure in _HARDWARE_FAILURES:
            raise NotChecked(_HARDWARE_FAILURES[failure], cause="gpu-missing")
        if failure == "no-gpus":
            raise self._too_few(set())
        report = if_known(lambda: self._evidence.parse(reads.NVIDIA_SMI.key, nvidia_smi.parse, any_exit=True))
        if failure == "gpu-off-bus" and not (report and report.lost and report.gpus):
            named = report.lost if report else nvidia_smi_text.lost_addresses(output.text)
            raise self._off_bus(list(named) or self._fallen())
        report = report or self._evidence.read(reads.NVIDIA_SMI)  # Says why there is none.
        if len(report.gpus) + len(report.lost) < self._node.expect.gpus:
            raise self._too_few({gpu.pci for gpu in report.gpus}, *report.lost)
        return report

    def _parse_beside_faults(self, key: str, parse: Callable[[str], T]) -> T:
        """A query may fail for one GPU and still describe the rest. If it does not, that GPU is the cause."""
        try:
            return self._evidence.parse(key, parse, any_exit=True)
        except NotChecked as refusal:
            if refusal.cause != "output-unreadable":
                raise
            self.require_gpus()
            # Of these queries only DCGM runs programs, which the compute mode can forbid.
            causes = (gpu.refusal_of_work if key == keys.DCGM else gpu.obstacle for gpu in self.answering)
            raise next(filter(None, causes), refusal) from None

    def _too_few(self, listed: set[str], *lost: str) -> NotChecked:
        if fallen := [pci for pci in (*lost, *self._fallen()) if pci not in listed]:
            return self._off_bus(fallen)
        expected, held = self._node.expect.gpus, set(self._evidence.links_in(keys.DRIVER_GPUS))
        if len(held) >= expected and not self._failed_to_start(held - listed):
            message = f"the driver holds {len(held)} GPUs, but nvidia-smi shows this login {len(listed)}"
            if not if_known(lambda: self._node.kernel_log):
                message += (
                    ", and the kernel log, which would tell of a GPU that failed to start, was not read"
                )
            return NotChecked(message, cause="gpus-hidden")
        message = f"GPU count is {len(listed)}, expected {expected}" if listed else "nvidia-smi finds no GPU"
        return NotChecked(message, cause="gpu-missing")

    def _failed_to_start(self, addresses: set[str]) -> bool:
        """The driver keeps a folder for such a GPU too, and logs a new failure at each nvidia-smi."""
        if not if_known(lambda: self._node.kernel_log):
            return False
        log = self._node.kernel_log
        blamed = {xid.pci for xid in log.hardware_xids()}
        return bool(blamed & addresses or log.lines_with("RmInitAdapter failed", "rm_init_adapter failed"))

    def _fallen(self) -> list[str]:
        if not if_known(lambda: self._node.kernel_log):
            return []
        events = self._node.kernel_log.hardware_xids()
        return [xid.pci for xid in events if xid.code == xids.OFF_BUS and xid.pci]

    def _off_bus(self, addresses: list[str]) -> NotChecked:
        fallen = sorted(set(addresses))
        # GPUs are numbered in bus order, and the driver keeps a folder for one that it has lost.
        known = sorted({*self._evidence.links_in(keys.DRIVER_GPUS), *fallen})
        is_certain = len(fallen) == 1 and len(known) == self._node.expect.gpus
        at = Subject(self._node.name, gpu=known.index(fallen[0])) if is_certain else None
        which = f"the GPU at {' and '.join(fallen)}" if fallen else "a GPU"
        return NotChecked(f"{which} has fallen off the bus", cause="gpu-off-bus", at=at)
