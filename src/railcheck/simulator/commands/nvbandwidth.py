"""One test of `nvbandwidth`, on which a site can try a benchmark of its own."""

from railcheck.simulator import chance
from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import combined_factor

_OPTIONS = Options("-t|--testcase=")
_TESTCASE = "host_to_device_memcpy_ce"
_C2C_GBS = 225
_PAYLOAD_SHARE = 0.87
_NOISE_SHARE = 0.003


def emulate(call: Call) -> Result:
    flags, _ = _OPTIONS.parse(call.argv)
    if flags.get("-t") != _TESTCASE:
        return failure(f"the simulator has only the testcase {_TESTCASE}")
    gpus = call.node.gpus
    if visible := call.env.get("CUDA_VISIBLE_DEVICES"):
        gpus = [gpu for index, gpu in enumerate(gpus) if {str(index), gpu.uuid} & {*visible.split(",")}]
    if call.node.cuda_error or not gpus:
        return failure("[CUDA_ERROR_NO_DEVICE] no CUDA-capable device is detected")
    rates = [host_copy_gbs(call, gpu) for gpu in gpus]
    return Result(
        "nvbandwidth Version: v0.8\n\n"
        + "".join(f"Device {index}: {gpu.name} ({gpu.bus_id[:-2]})\n" for index, gpu in enumerate(gpus))
        + f"\nRunning {_TESTCASE}.\nmemcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n  "
        + "".join(f"{index:10}" for index in range(len(gpus)))
        + "\n 0"
        + "".join(f"{rate:10.2f}" for rate in rates)
        + f"\n\nSUM {_TESTCASE} {sum(rates):.2f}\n",
        duration_s=3,
    )


def host_copy_gbs(call: Call, gpu: Gpu) -> float:
    attempt = call.model.attempt(f"host copy {gpu.identity}")
    share = _PAYLOAD_SHARE * (1 + _NOISE_SHARE * chance.normal(attempt))
    gbs = _C2C_GBS if call.node.is_grace else min(device.link.gbps for device in gpu.pci.chain) / 8
    return gbs * share * combined_factor(gpu.copy_impairments, attempt)
