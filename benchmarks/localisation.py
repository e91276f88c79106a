"""How often diagnosis names the faulty part, on seeded clusters whose faults only bandwidth shows."""

import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from support.rehearsal import leaf_name, node_name, rehearse, write_inventory

from railcheck.judge.benchmark import PortPairs

RAILS = 5
SOAK_S = 1800
CLASSES = ("steady", "shared rails", "marginal", "intermittent", "intermittent under soak", "3 to 7 nodes")


@dataclass(frozen=True)
class Fault:
    option: str
    part: tuple
    """Node and HCA, or a switch."""


def draw(kind, seed):
    """A cluster's size, its leaves per rail, and its faults."""
    chance = random.Random(f"{kind} {seed}")
    nodes = chance.randint(3, 7) if kind == "3 to 7 nodes" else chance.randint(8, 64)
    leaves = chance.randint(2, nodes // 4) if nodes >= 8 else chance.randint(1, max(1, nodes // 3))
    count = chance.randint(0 if kind == "steady" else 1, 5)
    if kind == "shared rails":
        rails = [chance.randrange(2) for _ in range(max(count, 3))]
    else:
        rails = chance.sample(range(RAILS), count)
    faults = {}
    for rail in rails:
        number = chance.randint(1, nodes)
        factor = chance.uniform(0.85, 0.95) if kind == "marginal" else chance.uniform(0.2, 0.8)
        keys = f"factor={factor:.3f}" + (
            f",probability={chance.uniform(0.3, 0.8):.2f}" * (kind == "intermittent")
        )
        place = f"{node_name(number, nodes)}/mlx5_{rail}"
        direction = chance.choice(("both", "both", "send", "receive", None))
        if direction is None:
            fault = Fault(f"leaf-slow@{place}:{keys}", (leaf_name(number, rail, nodes, leaves),))
        else:
            fault = Fault(f"hca-slow@{place}:{keys},direction={direction}", tuple(place.split("/")))
        faults[fault.part] = fault
    return nodes, leaves, list(faults.values())


def score(kind, seed):
    nodes, leaves, faults = draw(kind.removesuffix(" under soak"), seed)
    soak = {"series": ("write", "read", "soak"), "soak_s": SOAK_S} if kind.endswith("soak") else {}
    with tempfile.TemporaryDirectory() as folder:
        inventory = write_inventory(folder, nodes, RAILS, leaves=leaves, gpus=False)
        run = rehearse(inventory, *(fault.option for fault in faults), seed=seed, **soak)

    def leaf_of(port):
        return (leaf_name(int(port[0][3:]), int(port[1][5:]), nodes, leaves),)

    def parts(finding):
        named = (p for p in finding.parts if p.type != "rail")
        return {(p.switch,) if p.type == "switch" else (p.node, p.hca) for p in named}

    truth = {fault.part for fault in faults}
    confirmed = [parts(finding) for finding in run.findings if finding.certainty == "confirmed"]
    suspects = set().union(*map(parts, run.findings))
    # A slow leaf is among the suspects through its ports, and a port on a slow leaf through the leaf.
    suspects |= {leaf_of(part) for part in suspects if len(part) == 2} & truth
    suspects |= {part for part in truth if len(part) == 2 and leaf_of(part) in truth & suspects}
    touched = {(s.node, s.hca) for check in run.failed for s in check.subjects}
    seen = truth & (touched | set(map(leaf_of, touched)))
    whole_rails = {p.hca for f in run.findings for p in f.parts if p.type == "rail"}
    suspects |= {part for part in truth if f"mlx5_{part[-1][-1]}" in whole_rails}
    return Counter(
        {
            "clusters": 1,
            "faults": len(truth),
            "named": sum({part} in confirmed for part in truth),
            "failed a check": len(seen),
            "among suspects": len(seen & suspects),
            "healthy confirmed": len(set().union(*confirmed) - truth),
            "healthy clusters": not faults,
            "healthy rejected": not faults and bool(run.findings),
            "over 6 rounds": run.retest_rounds(PortPairs) > 6,
        }
    )


def tally(kind, clusters):
    with ProcessPoolExecutor() as pool:
        return sum(pool.map(partial(score, kind), range(clusters)), Counter())


def measure(steady=500, harder=50):
    rows = []
    for kind in CLASSES:
        total = tally(kind, steady if kind == "steady" else harder)
        result = (
            f"{total['named']} of {total['faults']} faults named ({total['named'] / total['faults']:.1%}); "
            f"{total['among suspects']} of the {total['failed a check']} that failed a check among the "
            f"suspects; {total['healthy confirmed']} healthy parts confirmed"
        )
        if kind == "steady":
            result += (
                f"; {total['healthy rejected']} of {total['healthy clusters']} healthy clusters rejected"
            )
        rows.append((f"Localisation, {kind}, {total['clusters']} simulated clusters", result))
    return rows
