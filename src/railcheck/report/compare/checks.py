"""Checks whose outcome changed. A pair that only one run has is matched through its ends."""

from collections import defaultdict
from collections.abc import Collection

from railcheck.diagnose.results import Check
from railcheck.judge.subject import Subject
from railcheck.report.port_values import accused, culprits
from railcheck.report.results import Results

_FAILING = {"failed", "waived"}


class _Outcomes:
    """How one run fared in what another run's check is about."""

    def __init__(self, results: Results) -> None:
        self._by_id = {check.id: check.outcome for check in results.checks}
        self._by_subject: defaultdict[tuple[str, Subject], set[str]] = defaultdict(set)
        for check in results.checks:
            for subject in check.subjects:
                self._by_subject[check.name, subject].add(check.outcome)

    def of(self, check: Check, subjects: Collection[Subject] = ()) -> set[str]:
        if check.id in self._by_id:
            return {self._by_id[check.id]}
        found = (self._by_subject.get((check.name, end), ()) for end in subjects or check.subjects)
        return set().union(*found)


def changed_checks(old: Results, new: Results) -> tuple[list[Check], list[Check], list[Check]]:
    """Those that newly fail, those that newly pass (as they failed), and those that are no longer made."""
    before, after = _Outcomes(old), _Outcomes(new)
    failing = [c for c in new.checks if c.outcome in _FAILING and not before.of(c) & _FAILING]
    unmade = [c for c in new.checks if c.outcome == "not_checked" and _was_made(before.of(c))]

    suspects = accused(old.findings)
    failed = (check for check in old.checks if check.outcome in _FAILING)
    passing = [check for check in failed if after.of(check, culprits(check.subjects, suspects)) == {"passed"}]

    if not new.partial:
        # The other suites' checks change with the pairing. Their loss shows in the measurements.
        static = (c for c in old.checks if c.suite not in ("gpu", "rdma", "nccl") and c.outcome == "passed")
        gone = {"outcome": "not_checked", "message": "the new run does not have this check", "cause": None}
        unmade += [check.model_copy(update=gone) for check in static if not after.of(check)]
    return failing, passing, unmade


def _was_made(outcomes: set[str]) -> bool:
    return "not_checked" not in outcomes and bool(outcomes - {"not_applicable"})
