"""The GPU suite on a real GPU, beside its peers. It needs root, nvbandwidth, PyTorch and python3.6."""

import json
import re
import shutil
import subprocess
import sys
import time

from support.runs import RAILCHECK

from benchmarks import real_gpu
from benchmarks.real_gpu import ask, inventory, reports, run, value
from railcheck.tools import burn

NVBANDWIDTH = {
    "host_to_gpu": ("host_to_device_memcpy_ce", 1),
    "gpu_to_host": ("device_to_host_memcpy_ce", 1),
    "hbm": ("device_local_copy", 2),  # It counts each byte once, and railcheck as read and as written.
}
PYTORCH = """
import time, torch
from statistics import median
a, b = (torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16) for _ in range(2))
began, rates = time.monotonic(), []
while (start := time.monotonic()) < began + 25:
    for _ in range(100):
        a @ b.T
    torch.cuda.synchronize()
    if start > began + 10:
        rates.append(100 * 2 * 8192**3 / 1e12 / (time.monotonic() - start))
print(median(rates))
"""
FLIPS = """
import random
def flipping(self, buffer, expected, compare=Memory.start_comparison, seen=[]):
    seen.append(0)
    if len(seen) in {numbers}:
        byte, bit = random.randrange(buffer.size), random.randrange(8)
        old = self._gpu.read(Buffer(buffer.address + byte, 1))[0]
        self._gpu.write(buffer.address + byte, bytes([old ^ 1 << bit]))
        print("flipped", hex(1 << byte % 8 * 8 + bit), flush=True)
    compare(self, buffer, expected)
Memory.start_comparison = flipping
"""


def beside_peers():
    done = run(inventory("healthy"))
    [report] = reports(done, "gpu_burn")
    ready_s = max(reports(done, name)[0].first(burn.Ready).seconds for name in ("gpu_burn", *NVBANDWIDTH))
    yield (
        f"`railcheck run -m gpu` on an {ask('gpu=name,driver_version')}",
        done.results["verdict"],
    )
    yield "From a load's start until the GPU works", f"at most {ready_s} s"
    for name, (case, times) in NVBANDWIDTH.items():
        output = subprocess.check_output(["nvbandwidth", "-t", case], text=True)
        theirs = times * float(re.search(rf"SUM {case} (\S+)", output)[1])
        yield f"{name} against nvbandwidth, GB/s", _against(value(done, name), theirs)
    theirs = float(subprocess.check_output([sys.executable, "-c", PYTORCH]))
    engine = report.first(burn.Work).engine
    yield f"{engine} against PyTorch, TFLOP/s", _against(value(done, "gpu_burn"), theirs)


def with_the_driver_alone():
    hide_toolkit = f'mount -t tmpfs none /usr/local/cuda/ && exec {shutil.which("python3.6")} "$@"'
    done = run(inventory("driver-alone", f"""exec unshare -m sh -c '{hide_toolkit}' - "$@" """))
    [report] = reports(done, "gpu_burn")
    ready, watts = report.first(burn.Ready), min(each.power_w for each in report.timed)
    result = f"{done.results['verdict']}; the GPU works after {ready.seconds} s"
    yield f"The same under Python {ready.python}, without the toolkit", result
    result = f"{value(done, 'gpu_burn')} TFLOP/s, at no less than {watts} of {report.timed[0].limit_w} W"
    yield report.first(burn.Work).engine, result


def flipped_bits():
    brief = "--warm-up=0.5 --interval=0.5 --intervals=1"
    for name, test, benchmark, numbers, options in (
        ("memory", "test_memory_patterns", "memory_patterns", range(1, 25), ""),
        ("cublas", "test_products", "gpu_burn", range(5, 105, 10), brief),
        ("own-kernel", "test_products", "gpu_burn", range(5, 105, 10), f"{brief} --no-cublas"),
    ):
        patch = real_gpu.FOLDER / f"flipped-{name}" / "flips.py"
        all_but_loads = f'[ "$3" = - ] || exec {sys.executable} "$@"'
        loads = f"""sed '/^    say("end")$/r {patch}' | {sys.executable} "$@" {options}"""
        path = inventory(f"flipped-{name}", f"{all_but_loads}\n{loads}")
        patch.write_text(FLIPS.format(numbers=numbers))
        done = run(path, "-k", test)
        flipped = re.findall(r"^flipped (\S+)", real_gpu.outputs(done, benchmark)[0], re.MULTILINE)
        seen = [each.bits for each in reports(done, benchmark)[0].every(burn.WrongData)]
        caught = sum(one == other for one, other in zip(flipped, seen, strict=False))
        yield f"Bits flipped on purpose: {name}", f"{caught} of {len(flipped)} caught; {done.findings}"


def another_process():
    holder = "import time, torch; torch.zeros(1, device='cuda'); print(flush=True); time.sleep(120)"
    with subprocess.Popen([sys.executable, "-c", holder], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        done = run(inventory("busy"))
        lives = other.poll() is None
        other.kill()
    said = json.dumps(done.results["findings"])
    result = f"{done.findings}; named: {f'pid {other.pid}' in said}; left alone: {lives}"
    yield "Another process on the GPU", result


def killed_controller():
    path = inventory("killed")
    with subprocess.Popen([RAILCHECK, *real_gpu.arguments(path)], stdout=subprocess.DEVNULL) as controller:
        while int(ask("gpu=utilization.gpu")) < 90 or not ask("compute-apps=pid"):
            assert controller.poll() is None
        time.sleep(2)
        controller.kill()
    killed = time.monotonic()
    while ask("compute-apps=pid") and time.monotonic() < killed + 60:
        time.sleep(0.1)
    yield (
        "Idle after `kill -9` of the controller",
        f"{time.monotonic() - killed:.1f} s",
    )


STEPS = (flipped_bits, another_process, killed_controller, beside_peers, with_the_driver_alone)


def _against(ours, theirs):
    return f"{ours:.1f} against {theirs:.1f}: {ours / theirs - 1:+.1%}"


def measure():
    return [row for step in STEPS for row in step()]
