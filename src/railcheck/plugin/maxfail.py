"""`-x` and `--maxfail`: the failures that are known before the tests run, so that the load can stop early."""

from collections.abc import Iterator

from railcheck.judge.checking import Failure
from railcheck.measure.asking import static_answers
from railcheck.measure.judged_run import JudgedRun
from railcheck.plugin.collection import Plan
from railcheck.plugin.ids import name_of


def failures_so_far(plan: Plan, judged: JudgedRun) -> Iterator[object]:
    """Each fails at least one selected check."""
    selected = {(name_of(test_id), each) for test_id, subjects in plan.selected.items() for each in subjects}
    for name in judged.scope.nodes:
        answers = static_answers(judged.fleet, name) if name in judged.records.nodes["before"] else []
        failed = (answer for answer in answers if isinstance(answer.error, Failure))
        yield from (answer for answer in failed if (answer.check, answer.subject) in selected)
    yield from (request for request in plan.needs.requests if judged.latest_grade(request) == "bad")
