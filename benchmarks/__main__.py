"""`make bench` runs all that need no GPU, and `make bench ARGS='scale localisation'` those named."""

import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

NAMES = (
    "start_up",
    "gather",
    "rdma_round",
    "connections",
    "all_pairs",
    "scale",
    "faulty",
    "nccl_log",
    "localisation",
    "hashed_fabric",
    "sequences",
)
NEED_A_GPU = ("gpu_load", "gpu_soak", "direct_nccl")


def report(name):
    for work, result in import_module(f"benchmarks.{name}").measure():
        print(f"| {work} | {result} |", flush=True)


sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
if unknown := set(sys.argv[1:]) - {*NAMES, *NEED_A_GPU}:
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES + NEED_A_GPU)}")
print("| Work | Result |\n|---|---|", flush=True)
for name in sys.argv[1:] or NAMES:
    # A process each, because the peak memory that Linux reports for a child includes its parent's.
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        process.submit(report, name).result()
