"""Seeded sequences of faults, repairs and runs, held to the two rules that a signature rests on."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from support.sequences import Week


def score(seed):
    with tempfile.TemporaryDirectory() as folder:
        week = Week(seed, folder).play()
    for violation in week.violations:
        print(violation, file=sys.stderr, flush=True)
    return week.counts


def measure(sequences=2000):
    with ProcessPoolExecutor() as pool:
        total = sum(pool.map(score, range(sequences)), Counter())
    work = (
        f"{sequences:,} sequences, with {total['faults']:,} faults, {total['fresh']:,} first runs, "
        f"{total['resume']:,} resumed and {total['rejudge']:,} rejudged"
    )
    accepted = (
        f"{total['whole acceptances']:,} whole acceptances, {total['whole acceptances with a fault']:,} "
        f"of them beside a fault, {total['whole acceptances through another suspect']} by a waiver for "
        f"another of its suspects; {total['false acceptances']} with a fault that nothing names"
    )
    bundles = f"{total['bundles']:,} bundles; {total['false bundles']} for a healthy part"
    return [(work, accepted), ("The same", bundles)]
