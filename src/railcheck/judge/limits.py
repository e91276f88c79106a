"""A limit with its source, and what the limits of several benchmarks have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

from railcheck.inventory.model import PortSpec
from railcheck.inventory.schema import Pcie

_LANE_GBPS = {1: 2.0, 2: 4.0, 3: 7.877, 4: 15.754, 5: 31.508, 6: 60.5}
_PCIE_USABLE_PCT = 80


@dataclass(frozen=True, slots=True)
class Limit:
    value: float
    source: str
    ceiling: float | None = None
    """What the declared hardware could reach at best."""

    def allows(self, measured: float, *, lower_is_better: bool) -> bool:
        return measured <= self.value if lower_is_better else measured >= self.value


def pcie_gbps(pcie: Pcie) -> float:
    """What is left for data."""
    return _LANE_GBPS[pcie.gen] * pcie.width * _PCIE_USABLE_PCT / 100


def share_of_port_rate(
    ports: Sequence[PortSpec], percent: float | None, basis: str, *, on_gpu: bool = False
) -> Limit | None:
    """A share of the slowest port's rate, unless the declared PCIe path to that memory carries less."""
    if percent is None:
        return None
    rate = min(port.rate_gbps for port in ports)
    limit, how = rate * percent / 100, f"{percent:g}% of {rate:g} Gb/s"
    for pcie in filter(None, (port.gpu_pcie if on_gpu else port.pcie for port in ports)):
        if (cap := pcie_gbps(pcie)) < limit:
            limit, how = cap, f"{_PCIE_USABLE_PCT}% of the declared PCIe Gen{pcie.gen} x{pcie.width}"
    return Limit(round(limit, 6), f"{how}; {basis}", ceiling=rate)
