"""Seeded RoCE clusters whose leaves hash each queue pair onto one uplink, through the whole suite."""

import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from support.lean_run import lean_run
from support.rehearsal import leaf_name, node_name, write_inventory

RAILS = 2
NODES_ON_A_DEFAULT_LEAF = 32


def _run(seed, nodes, leaves, ratio, *arguments, **keys):
    with tempfile.TemporaryDirectory() as folder:
        path = write_inventory(
            folder, nodes, RAILS, leaves=leaves, fabric={"oversubscription": ratio}, **keys
        )
        return lean_run(path, Path(folder, "run"), [f"--sim-seed={seed}", *arguments])


def healthy(seed):
    """Sizes are spread evenly on a log scale. Each fourth seed has the same ratio and kind of plan."""
    chance = random.Random(f"healthy {seed}")
    nodes = round(8 * 32 ** chance.random()) if seed > 3 else (8, 256)[seed % 2 ^ seed // 2]
    leaves = chance.randint(max(2, nodes // 32), nodes // 4) if seed // 2 % 2 else 0
    results = _run(seed, nodes, leaves, 1 + seed % 2)
    return Counter(clusters=1, accepted=results.verdict == "accepted", retested=results.rounds.retest > 0)


def lacking_an_eighth(seed):
    """Of a leaf with 8, 16 or 32 uplinks."""
    chance = random.Random(f"lacking {seed}")
    ratio, count, planned = 1 + seed % 2, chance.randint(2, 5), seed // 2 % 2
    on_leaf = chance.choice((8 * ratio, 16, 32)) if planned else NODES_ON_A_DEFAULT_LEAF
    nodes = count * on_leaf
    number = chance.randint(1, nodes)
    fault = f"--fault=switch-link-down@{node_name(number, nodes)}/mlx5_1"
    results = _run(seed, nodes, count * planned, ratio, fault, "-m", "rdma", gpus=False)
    leaf = leaf_name(number, 1, nodes, count) if planned else f"leaf{(number - 1) // on_leaf + 1:02}-rail1"
    found = [(each.cause, {part.switch for part in each.parts}) for each in results.findings]
    is_named = len(found) == 1 and found[0][0] == "switch-link-down" and leaf in found[0][1]
    return Counter(clusters=1, named=is_named, alone=is_named and len(found[0][1]) == 1, of_two=count == 2)


def measure(clusters=100):
    with ProcessPoolExecutor() as pool:
        sound = sum(pool.map(healthy, range(clusters)), Counter())
        short = sum(pool.map(lacking_an_eighth, range(clusters)), Counter())
    return [
        (
            f"{clusters} simulated healthy hashed clusters of 8 to 256 nodes",
            f"{sound['accepted']} accepted, {sound['retested']} of them after a retest",
        ),
        (
            f"{clusters} with a leaf that lacks an eighth of its uplinks",
            f"{short['named']} named, {short['alone']} of them alone; {short['of_two']} rails had two leaves",
        ),
    ]
