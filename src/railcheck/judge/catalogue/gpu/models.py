"""What a healthy GPU of each model reaches under railcheck's loads, and the floors that follow from it."""

from dataclasses import dataclass

from railcheck.inventory.schema import Expect
from railcheck.judge.benchmark import Task
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.gpu import is_model
from railcheck.judge.limits import Limit

CUBLAS, OWN_KERNEL = "cuBLAS", "mma.sync"


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    """As the driver gives it. `H100` alone would also take in the slower PCIe and NVL cards."""
    watts: int
    pcie_gen: int
    hbm_gbs: int
    cublas_tflops: int
    own_kernel_tflops: int | None
    origin: str
    c2c_gbs: int | None = None
    """Of a copy to or from a Grace CPU."""


MODELS = (
    Model("NVIDIA A100-SXM4-80GB", 400, 4, 1750, 250, 140, "derived"),
    Model("NVIDIA A100-SXM4-40GB", 400, 4, 1350, 240, 135, "derived"),
    Model("NVIDIA H100 80GB HBM3", 700, 5, 3000, 690, 396, "measured"),
    Model("NVIDIA H200", 700, 5, 4200, 670, 385, "derived"),
    Model("NVIDIA B200", 1000, 5, 6400, 1350, None, "derived"),
    Model("NVIDIA B300 SXM6 AC", 1100, 5, 6400, 1350, None, "derived"),
    Model("NVIDIA GB200", 1200, 5, 6400, 1500, None, "derived", c2c_gbs=170),
    Model("NVIDIA GB300", 1400, 6, 6400, 1500, None, "derived", c2c_gbs=170),
)
_HOST_COPY_GBS = {3: 12, 4: 24, 5: 44}
"""By PCIe generation, with 16 lanes. The same H100 gave 42 in one host and 55 in another."""


def named(name: str | None) -> Model | None:
    return next((model for model in MODELS if model.name == name), None)


def expected_model(expect: Expect) -> Model | None:
    """For a plan, which has only the inventory to go by."""
    return next((each for each in MODELS if expect.gpu_model and is_model(each.name, expect.gpu_model)), None)


def host_copy_floor(task: Task) -> Limit | None:
    if not (model := _model(task)):
        return None
    if model.c2c_gbs:
        return _floor(task, "gpu_host_copy_pct", model.c2c_gbs, "over NVLink-C2C")
    # The HCAs' declared link tells of a host that is older than its GPUs.
    declared = task.platform.fabric.pcie
    generation = min(model.pcie_gen, declared.gen) if declared else model.pcie_gen
    return _floor(task, "gpu_host_copy_pct", _HOST_COPY_GBS.get(generation), f"over PCIe Gen{generation}")


def hbm_floor(task: Task) -> Limit | None:
    model = _model(task)
    return _floor_under_power_limit(task, "gpu_hbm_pct", model, model.hbm_gbs, "") if model else None


def bf16_floor(task: Task) -> Limit | None:
    if not (model := _model(task)):
        return None
    engine = task.method or (CUBLAS if task.inventory.document.gpu.cublas else OWN_KERNEL)
    healthy = {CUBLAS: model.cublas_tflops, OWN_KERNEL: model.own_kernel_tflops}.get(engine)
    return _floor_under_power_limit(task, "gpu_bf16_pct", model, healthy, f" with {engine}")


def _model(task: Task) -> Model | None:
    name = if_known(lambda: task.gpu.name)
    return named(name) if name else expected_model(task.node.expect)


def _floor_under_power_limit(
    task: Task, key: str, model: Model, healthy: int | None, how: str
) -> Limit | None:
    of = f"on an {model.name}{how} ({model.origin})"
    watts = task.node.expect.power_limit_w
    if healthy is None or watts is None or watts >= model.watts:
        return _floor(task, key, healthy, of)
    # No curve of rate against power is known, so this stays well below any likely one.
    return _floor(task, key, healthy * (watts / model.watts) ** 2, f"{of}, scaled down to {watts:g} W")


def _floor(task: Task, key: str, healthy: float | None, of: str) -> Limit | None:
    percent = getattr(task.platform.limits, key)
    if percent is None or healthy is None:
        return None
    source = f"{percent:g}% of a provisional {healthy:.0f} {of}; {task.platform.basis(key)}"
    return Limit(round(healthy * percent / 100, 1), source)
