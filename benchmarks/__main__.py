"""`make bench` runs them all, and `make bench ARGS='scale localisation'` those named."""

import sys
from importlib import import_module
from pathlib import Path

NAMES = ("start_up", "gather", "rdma_round", "overhead", "all_pairs", "scale", "localisation")

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
print("| Work | Result | Target |\n|---|---|---|")
for name in sys.argv[1:] or NAMES:
    for row in import_module(f"benchmarks.{name}").measure():
        print(f"| {' | '.join(row)} |", flush=True)
