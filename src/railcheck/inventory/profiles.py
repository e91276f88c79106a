"""Shipped defaults for known platforms."""

import re
from dataclasses import dataclass

from railcheck.inventory.schema import Expect, Pcie


@dataclass(frozen=True)
class SourcedLimit:
    value: float
    source: str


@dataclass(frozen=True)
class Profile:
    expect: Expect
    pcie: Pcie | None = None
    node_busbw: SourcedLimit | None = None
    node_busbw_without_nvls: SourcedLimit | None = None
    domain_busbw: SourcedLimit | None = None
    gpu_pcie: Pcie | None = None

    def fits(self, gpu_model: str | None) -> bool:
        """By whole words, since `B200` is in `GB200`."""
        own = self.expect.gpu_model
        return not (own and gpu_model) or own in re.findall(r"[A-Z0-9]+", gpu_model.upper())

    def limits_for(self, expect: Expect) -> dict[str, SourcedLimit]:
        """By key. Another GPU is not held to this one's figures."""
        limits = {"nccl_node_busbw": self.node_busbw_for(expect), "nccl_domain_busbw": self.domain_busbw}
        return {key: limit for key, limit in limits.items() if limit and self.fits(expect.gpu_model)}

    def node_busbw_for(self, expect: Expect) -> SourcedLimit | None:
        if not expect.nvls and self.node_busbw_without_nvls:
            return self.node_busbw_without_nvls
        return self.node_busbw


def _hgx(model: str, nvlinks: int, nvlink_gbs: float, modules: tuple[str, ...] = ()) -> Expect:
    return Expect(
        gpus=8,
        gpu_model=model,
        nvswitch=True,
        nvlinks=nvlinks,
        nvlink_gbs=nvlink_gbs,
        gpu_hca_distance="PXB",
        modules=modules,
    )


def _nvl72(model: str) -> Expect:
    """Fabric Manager runs on the switch trays, and each HCA hangs on its GPU's Grace CPU."""
    return Expect(
        gpus=4,
        gpu_model=model,
        nvswitch=True,
        fabric_manager=False,
        nvlinks=18,
        nvlink_gbs=900,
        nvlink_domain_nodes=18,
        gpu_hca_distance="NODE",
    )


_HOPPER_RING = SourcedLimit(340, "under the 370 GB/s that NCCL's ring reaches without NVLink SHARP")

PROFILES = {
    "hgx-a100": Profile(
        _hgx("A100", nvlinks=12, nvlink_gbs=300),
        Pcie(gen=4),
        SourcedLimit(220, "just under Azure's health check, 228 GB/s"),
    ),
    "hgx-h100": Profile(
        _hgx("H100", nvlinks=18, nvlink_gbs=450),
        Pcie(gen=5),
        SourcedLimit(430, "just under the health checks of Oracle, 440 GB/s, and Azure, 460 GB/s"),
        _HOPPER_RING,
    ),
    "hgx-h200": Profile(
        _hgx("H200", nvlinks=18, nvlink_gbs=450),
        Pcie(gen=5),
        SourcedLimit(430, "just under Azure's health check, 431 GB/s"),
        _HOPPER_RING,
    ),
    "hgx-b200": Profile(
        # Fabric Manager reaches this generation's NVSwitches through ib_umad.
        _hgx("B200", nvlinks=18, nvlink_gbs=900, modules=("ib_umad",)),
        Pcie(gen=5),
        SourcedLimit(630, "70% of one GPU's NVLink rate; derived and provisional"),
    ),
    "hgx-b300": Profile(
        _hgx("B300", nvlinks=18, nvlink_gbs=900, modules=("ib_umad",)),
        Pcie(gen=5),
        SourcedLimit(800, "Oracle's health check"),
        SourcedLimit(630, "70% of one GPU's NVLink rate; derived and provisional"),
        gpu_pcie=Pcie(gen=6),
    ),
    "gb200-nvl72": Profile(
        _nvl72("GB200"),
        Pcie(gen=5),
        SourcedLimit(610, "90% of the 680 GB/s that Azure measured; provisional"),
        domain_busbw=SourcedLimit(750, "90% of the 835 GB/s that CoreWeave measured; provisional"),
    ),
    "gb300-nvl72": Profile(
        _nvl72("GB300"),
        Pcie(gen=5),
        SourcedLimit(610, "as for GB200, whose NVLink is the same; provisional"),
        domain_busbw=SourcedLimit(800, "where Azure warns, which expects 937 GB/s"),
        gpu_pcie=Pcie(gen=6),
    ),
    "pcie": Profile(Expect(nvswitch=False)),
}
