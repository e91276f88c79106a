"""Shipped defaults for known platforms."""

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
    "pcie": Profile(Expect(nvswitch=False)),
}
