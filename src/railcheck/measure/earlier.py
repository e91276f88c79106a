"""Take an earlier run's evidence into a new run, to resume it or to judge it again."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from railcheck.inventory.model import Inventory
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Attempt, Records, Request
from railcheck.measure.assessor import Assessor
from railcheck.measure.redaction import HIDDEN, is_secret
from railcheck.measure.schedule import nodes_of
from railcheck.measure.scope import Scope
from railcheck.measure.store import Store

JUDGING_KEYS = ("limits", "expect", "waivers")
"""All that may differ when a run is judged again."""


def describe(inventory: Inventory) -> dict[str, Any]:
    """The inventory by topic. How nodes are reached, and where files lie, is no part of it."""
    document = inventory.document
    left_out = {"ssh", "transport", "cabling", "site_checks", "nodes", "profile"}
    topics = document.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    if document.nccl.env:
        topics["nccl"]["env"] = {k: HIDDEN if is_secret(k) else v for k, v in document.nccl.env.items()}
    nodes = inventory.nodes.values()
    cables = ((port.node, port.label, port.cable) for node in nodes for port in node.ports)
    return topics | {
        "nodes": _digest(
            (node.name, node.address, [(p.label, p.netdev) for p in node.ports]) for node in nodes
        ),
        "cabling": _digest((*port, c.switch, c.port, str(c.address), c.gateway) for *port, c in cables if c),
        "expect": _digest(node.expect.model_dump_json(exclude_defaults=True) for node in nodes),
    }


def changed_topics(stored: dict[str, Any], inventory: Inventory) -> list[str]:
    now = describe(inventory)
    return sorted(topic for topic in stored.keys() | now.keys() if stored.get(topic) != now.get(topic))


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()


def copy_all(earlier: Records, store: Store) -> None:
    for phase, records in earlier.nodes.items():
        if records:
            store.add_records(phase, records)
    _add(store, (attempt for attempts in earlier.attempts.values() for attempt in attempts))


def carry_over(
    earlier: Records, store: Store, inventory: Inventory, scope: Scope, redo: Collection[str]
) -> None:
    """Keep what still stands, given the facts just read. The rest is kept only to be shown."""
    then = Assessor(inventory, scope, earlier, None)
    # The facts that the measurements began with: a run in between may have found the node down.
    starts = earlier.nodes["before"] | earlier.nodes["carried"]
    stale = {*redo, *_rebooted(Fleet(inventory, starts), Fleet(inventory, store.records.nodes["before"]))}

    def stands(request: Request) -> bool:
        cut_short = request.benchmark == "soak" and len(then.attempts(request)) < then.schedule.soak_intervals
        ran = then.latest_grade(request) in ("good", "bad") and not then.attempts(request)[-1].lost
        return ran and not cut_short and stale.isdisjoint(nodes_of(request))

    standing = set(filter(stands, earlier.attempts))
    loaded = {name for request in standing for name in nodes_of(request)}
    store.add_records("carried", {name: record for name, record in starts.items() if name in loaded})
    _add(
        store,
        (
            attempt if request in standing else replace(attempt, purpose="earlier")
            for request, attempts in earlier.attempts.items()
            for attempt in attempts
        ),
    )


def _rebooted(then: Fleet, now: Fleet) -> list[str]:
    names = []
    for node in now.nodes:
        with suppress(NotChecked):
            if then.node(node.name).boot_id != node.boot_id:
                names.append(node.name)
    return names


def _add(store: Store, attempts: Iterable[Attempt]) -> None:
    rounds: defaultdict[int, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        rounds[attempt.round].append(attempt)
    for number in sorted(rounds):
        store.add_attempts(rounds[number])
