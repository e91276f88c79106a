"""A node's NVIDIA driver, and what it says of the GPUs as a whole."""

import re
from typing import TYPE_CHECKING

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.subject import Subject
from railcheck.tools import dcgmi, nvidia_smi, systemctl, topology, versions, xids

if TYPE_CHECKING:
    from railcheck.judge.facts.node import Node

_HARDWARE_FAILURES = {
    "power-cable": "nvidia-smi reports a GPU whose power cables are not attached",
    "interrupt-problem": "nvidia-smi reports a GPU with an interrupt problem",
    "no-gpus": "nvidia-smi finds no GPU",
}
_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


class Nvidia:
    def __init__(self, node: "Node") -> None:
        self._node = node
        self._evidence = node.evidence

    @fact
    def driver(self) -> str:
        """The version of the loaded kernel module."""
        if versions.DRIVER_PATH in self._evidence.record.files:
            return self._evidence.parse_file(versions.DRIVER_PATH, versions.parse_driver)
        # A sandbox can hide the file from a driver that works.
        if (output := self._evidence.attempt(keys.NVIDIA_SMI)) and output.ok:
            return self._evidence.parse(keys.NVIDIA_SMI, nvidia_smi.parse).driver
        if output and not output.problem:
            self._evidence.output(keys.NVIDIA_SMI)
        raise NotChecked("the NVIDIA driver is not loaded", cause="driver-not-loaded")

    @fact
    def report(self) -> nvidia_smi.Report:
        """Only of a working driver with all its GPUs: the indices shift when one is gone."""
        driver = self.driver
        output = self._evidence.output(keys.NVIDIA_SMI)
        failure = nvidia_smi.failure(output.exit_code, output.text)
        if failure == "driver-library-mismatch":
            raise NotChecked(f"the NVIDIA libraries do not match the loaded driver, {driver}", cause=failure)
        if failure == "driver-not-loaded":
            raise NotChecked("nvidia-smi cannot reach the NVIDIA driver", cause=failure)
        if failure == "gpu-off-bus":
            named = [line for line in output.text.lower().splitlines() if "unable to determine" in line]
            raise self._off_bus(_ADDRESS.findall(" ".join(named)) or self._fallen())
        if failure in _HARDWARE_FAILURES:
            raise NotChecked(_HARDWARE_FAILURES[failure], cause="gpu-missing")
        report = self._evidence.parse(keys.NVIDIA_SMI, nvidia_smi.parse)
        if len(report.gpus) < (expected := self._node.expect.gpus):
            listed = {gpu.pci for gpu in report.gpus}
            if fallen := [pci for pci in self._fallen() if pci not in listed]:
                raise self._off_bus(fallen)
            raise NotChecked(f"GPU count is {len(listed)}, expected {expected}", cause="gpu-missing")
        return report

    def require_gpus(self) -> None:
        """Not checked unless the driver works and has all its GPUs."""
        _ = self.report

    @fact
    def active_nvlinks(self) -> dict[int, int]:
        """By GPU index."""
        self.require_gpus()
        active = self._evidence.parse(keys.NVLINK, nvidia_smi.parse_nvlinks)
        return {gpu.index: active.get(gpu.index, 0) for gpu in self.report.gpus}

    @fact
    def topology(self) -> topology.Topology:
        self.require_gpus()
        return self._evidence.parse(keys.TOPOLOGY, topology.parse)

    @fact
    def fabric_manager_state(self) -> str:
        """systemd's word for it: `active`, `inactive`, `failed`."""
        return self._evidence.parse(keys.FABRIC_MANAGER_STATE, systemctl.parse_state, any_exit=True)

    @fact
    def fabric_manager_version(self) -> str:
        return self._evidence.parse(keys.FABRIC_MANAGER_VERSION, versions.parse_fabric_manager, any_exit=True)

    @fact
    def diagnostic(self) -> dcgmi.Diagnostic:
        """DCGM's, which needs the `dcgm` probe."""
        if self._node.gpu_processes:
            raise NotChecked("DCGM was not run, as other processes are using the GPUs", cause="node-busy")
        if self._evidence.attempt(keys.DCGM) is None:
            raise NotChecked(
                "DCGM was not run: the node is in use, or the run ended first", cause="node-busy"
            )
        return self._evidence.parse(keys.DCGM, dcgmi.parse, any_exit=True)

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
