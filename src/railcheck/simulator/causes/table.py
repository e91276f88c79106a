"""Every cause that `--fault` takes."""

from railcheck.simulator.causes import addressing, gpu, healthy, link, pcie, setup, software, speed
from railcheck.simulator.causes.fault import Cause

GROUPS: dict[str, dict[str, Cause]] = {
    "Speed": speed.CAUSES,
    "PCIe": pcie.CAUSES,
    "Software": software.CAUSES,
    "GPU": gpu.CAUSES,
    "Links and cables": link.CAUSES,
    "Addressing": addressing.CAUSES,
    "Set-up": setup.CAUSES,
    "Healthy variations": healthy.CAUSES,
}
CAUSES = {name: cause for group in GROUPS.values() for name, cause in group.items()}
