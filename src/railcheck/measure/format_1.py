"""Reads the evidence of the first release."""

import json
from dataclasses import replace

from railcheck.judge.catalogue.dcgm import DIAGNOSTIC
from railcheck.judge.facts import keys
from railcheck.judge.records import Attempt, NodeRecord, Records, Request


def attempts(content: bytes) -> bytes:
    """It named a transfer's ends one by one."""
    stored = json.loads(content)
    for request in (attempt["request"] for attempt in stored if "sender" in attempt["request"]):
        request["nodes"] = request.pop("sender"), request.pop("receiver")
        request["rails"] = request.pop("sender_rail"), request.pop("receiver_rail")
    return json.dumps(stored).encode()


def migrate(records: Records, carried: dict[str, NodeRecord]) -> None:
    before, after = records.nodes["before"], records.nodes["after"]
    # A resumed run kept the first run's facts as `carried`, and did not say which run took an attempt.
    if carried:
        records.earlier[0] = {"before": before | carried, "after": after, "dossier": {}}
        for tries in records.attempts.values():
            tries[:] = [replace(attempt, run=0) for attempt in tries]
    # DCGM's output lay among the facts.
    for name, record in before.items():
        if output := record.outputs.pop(keys.DCGM, None):
            request = Request(DIAGNOSTIC.name, (name,))
            records.attempts[request] = [Attempt(request, "scheduled", 0, {"job": (name, output)})]
