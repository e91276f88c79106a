"""`python3`, as far as it runs railcheck's load on a GPU."""

import json
import math
from dataclasses import dataclass, field

from railcheck.simulator import chance
from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.commands.nvbandwidth import host_copy_gbs
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import combined_factor

_OPTIONS = Options("--gpu= --deadline= --warm-up= --interval= --intervals= --library= --no-cublas")
_OWN_KERNEL_SHARE = 0.57
_SPREAD_BETWEEN_GPUS, _NOISE_SHARE = 0.01, 0.004
_THROTTLED_SHARE, _LOCKED_SHARE = 0.4, 0.6
_TERAFLOP_PER_PRODUCT = 1.1
_PAST_DEADLINE = 142


@dataclass
class _Run:
    call: Call
    gpu: Gpu
    flags: dict[str, str]
    attempt: str
    lines: list[str] = field(default_factory=list)
    seconds: float = 0.5

    def say(self, event: str, **fields: object) -> None:
        self.lines.append(json.dumps({"event": event, **fields}) + "\n")

    def result(self, exit_code: int = 0) -> Result:
        return Result("".join(self.lines), exit_code=exit_code, duration_s=self.seconds)

    def stop(self, kind: str, message: str, code: int = 0) -> Exit:
        self.say("stopped", kind=kind, message=message, code=code)
        return Exit(self.result(1))

    def counters(self) -> None:
        gpu = self.gpu
        counts = {"corrected_ecc": gpu.corrected_errors, "uncorrected_ecc": gpu.uncorrectable_errors}
        self.say("counters", **(counts if gpu.ecc else dict.fromkeys(counts)), remapped_rows=0)

    def interval(self, event: str, seconds: float, *, burns: bool = False, **rate: float) -> None:
        gpu, link = self.gpu, self.gpu.pci.link
        reasons = {"SW Power Cap": 1.0} if burns else {}
        if gpu.clocks_locked:
            reasons = {"Applications Clocks Setting": 1.0}
        if gpu.throttles_under_load:
            reasons = {"HW Slowdown": 0.93, "HW Thermal Slowdown": 0.93}
        self.seconds += seconds
        self.say(
            event,
            seconds=seconds,
            **rate,
            power_w=round(gpu.power_limit_w * (0.996 if "SW Power Cap" in reasons else 0.6), 1),
            limit_w=gpu.power_limit_w,
            temperature_c=91 if gpu.throttles_under_load else gpu.idle_temperature_c + (40 if burns else 8),
            clock_mhz=1410 if burns else 1980,
            pcie_generation=link.gen,
            pcie_width=link.width,
            reasons=reasons,
        )

    def varied(self, rate: float, what: str) -> float:
        own = _SPREAD_BETWEEN_GPUS * chance.normal(f"{what} {self.gpu.identity}")
        return round(rate * (1 + own + _NOISE_SHARE * chance.normal(f"{self.attempt} {self.seconds}")), 1)


def emulate(call: Call) -> Result:
    if call.args[:3] != ("-I", "-S", "-") or "def main(ptx" not in call.stdin:
        return failure("the simulator's python3 runs only railcheck's GPU load")
    flags, [load] = _OPTIONS.parse((call.program, *call.args[3:]))
    gpu = call.node.gpus[int(flags["--gpu"])]
    run = _Run(call, gpu, flags, call.model.attempt(f"{load} {gpu.identity}"))
    _start(run)
    if gpu.hangs_under_load:
        run.seconds = float(flags["--deadline"])
        return run.result(_PAST_DEADLINE)
    {"burn": _burn, "patterns": _patterns}.get(load, _copy)(run, load)
    call.node.use_gpu(gpu, call.time, call.time + run.seconds)
    run.counters()
    run.say("end")
    return run.result()


def _start(run: _Run) -> None:
    gpu, node, link = run.gpu, run.call.node, run.gpu.pci.link
    run.say(
        "gpu",
        uuid=gpu.uuid,
        name=gpu.name,
        on_local_cpus=True,
        default_limit_w=gpu.kind.watts,
        max_pcie_generation=link.max_gen,
        max_pcie_width=link.max_width,
    )
    if gpu.processes:
        raise run.stop("busy", ", ".join(f"{name} (pid {pid})" for pid, name in gpu.processes.items()))
    run.counters()
    if not node.has_libcuda:
        raise run.stop("lacking", "libcuda.so.1: cannot open shared object file: No such file or directory")
    if error := node.cuda_error:
        raise run.stop("cuda", f"cuInit gave {error[1]} ({error[0]})", error[0])
    if not node.compiles_ptx:
        raise run.stop("cuda", "cuModuleLoadDataEx gave CUDA_ERROR_UNSUPPORTED_PTX_VERSION (222)", 222)
    run.say("ready", seconds=0.4, multiprocessors=132, python="3.10.12")


def _copy(run: _Run, load: str) -> None:
    gpu = run.gpu
    run.say("load", bytes=2**29)
    if load == "hbm":
        share = combined_factor(gpu.hbm_impairments, run.attempt) * min(1, 1.4 * gpu.power_share)
        run.interval("interval", 0.4, rate=run.varied(gpu.kind.hbm_gbs * share, load))
    else:
        run.interval("interval", 0.5, rate=round(host_copy_gbs(run.call, gpu), 2))


def _patterns(run: _Run, _: str) -> None:
    gpu, free = run.gpu, (run.gpu.kind.memory_mib - 520) * 2**20
    run.say("load", free_bytes=free, bytes=int(free * 0.99), patterns=24)
    if gpu.memory_fault == "wrong":
        run.say("wrong", what="pattern 2", place="byte 0x2a41c0f38 of the buffer", words=1, bits="0x400")
    gpu.corrected_errors += 5120 * (gpu.memory_fault == "corrected")
    run.interval("interval", 1.4)


def _burn(run: _Run, _: str) -> None:
    gpu, flags = run.gpu, run.flags
    has_cublas = run.call.node.has_cublas and "--no-cublas" not in flags
    engine, version = ("cuBLAS", "12.8.4") if has_cublas else ("mma.sync", "1")
    run.say("load", engine=engine, version=version)
    rate = gpu.kind.bf16_tflops * (1 if has_cublas else _OWN_KERNEL_SHARE) * math.sqrt(gpu.power_share)
    rate *= (_THROTTLED_SHARE if gpu.throttles_under_load else 1) * (
        _LOCKED_SHARE if gpu.clocks_locked else 1
    )
    slowed = combined_factor(gpu.compute_impairments, run.attempt)
    run.interval("warm-up", float(flags["--warm-up"]), burns=True, rate=run.varied(rate * 0.97, "burn"))
    for _number in range(int(flags["--intervals"])):
        now = rate * (slowed if run.seconds > gpu.slow_after_s else 1)
        run.interval("interval", float(flags["--interval"]), burns=True, rate=run.varied(now, "burn"))
    wrong = int(combined_factor(gpu.corruptions, run.attempt) < 1)
    if wrong:
        place = "rows 12 to 15 of column 4711" if has_cublas else "tile 77, which multiprocessor 31 computed"
        run.say("wrong", what="product 1207", place=place, words=1, bits="0x10000")
    digest = chance.bits(f"{gpu.name} {engine} {gpu.identity * gpu.always_miscalculates}", 64)
    count = int(rate * run.seconds / _TERAFLOP_PER_PRODUCT)
    run.say("products", count=count, wrong=wrong, digest=f"{digest:016x}")
