"""The command line, and the life of the process."""

import argparse
import resource
import signal
import sys
import time

from railcheck.burn.program.bandwidth import time_copies
from railcheck.burn.program.burning import Burn
from railcheck.burn.program.driver import Gpu
from railcheck.burn.program.memory import Memory, check_patterns
from railcheck.burn.program.output import Stop, say
from railcheck.burn.program.products import PRODUCTS_PER_BATCH, OwnKernel, find_cublas
from railcheck.burn.program.sensors import Sensors


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Load one GPU. Rates are in GB/s, and the burn's in TFLOP/s."
    )
    parser.add_argument("load", choices=("host-to-gpu", "gpu-to-host", "hbm", "patterns", "burn"))
    parser.add_argument("--gpu", type=int, default=0, help="as nvidia-smi numbers it")
    parser.add_argument("--deadline", type=int, default=120, metavar="S", help="when the process is ended")
    parser.add_argument("--warm-up", type=float, default=10, metavar="S", help="of the burn")
    parser.add_argument("--interval", type=float, default=5, metavar="S")
    parser.add_argument("--intervals", type=int, default=7, metavar="N")
    parser.add_argument("--library", action="append", default=[], metavar="DIR", help="a folder with cuBLAS")
    parser.add_argument("--no-cublas", action="store_true", help="use the built-in kernel")
    return parser.parse_args()


def run(options: argparse.Namespace, ptx: "dict[str, str]") -> None:
    began, sensors = time.monotonic(), Sensors(options.gpu)
    is_local = sensors.bind_to_local_cpus()
    say("gpu", uuid=sensors.uuid, name=sensors.name, on_local_cpus=is_local, **sensors.maximums())
    sensors.require_sole_use(own_contexts=0)
    say("counters", **sensors.counters())
    gpu = Gpu(sensors.uuid)
    memory = Memory(gpu, ptx["memory"], most_comparisons=PRODUCTS_PER_BATCH)
    burn = None
    if options.load == "burn":
        gpu.require((8, 0), "BF16 tensor cores")
        cublas = None if options.no_cublas else find_cublas(gpu, options.library)
        burn = Burn(gpu, sensors, memory, cublas or OwnKernel(gpu, ptx["product"]))
    python = sys.version.split()[0]
    say(
        "ready",
        seconds=round(time.monotonic() - began, 2),
        multiprocessors=gpu.multiprocessors,
        python=python,
    )
    if burn:
        burn.run(options.warm_up, options.interval, options.intervals)
    elif options.load == "patterns":
        check_patterns(gpu, sensors, memory)
    else:
        time_copies(gpu, sensors, memory, options.load)
    sensors.require_sole_use(own_contexts=1)
    say("counters", **sensors.counters())


def main(ptx: "dict[str, str]") -> None:
    options = parse_arguments()
    # Without handlers the kernel ends the process, even while a call of the driver hangs.
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    signal.alarm(options.deadline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        run(options, ptx)
    except Stop as stop:
        say("stopped", kind=stop.kind, message=str(stop), code=stop.code)
        sys.exit(1)
    say("end")
