"""An explanation for the screen: the first fatal line first, and harmless messages last."""

import textwrap
from collections.abc import Iterable, Iterator

from railcheck.diagnose.causes import CAUSES
from railcheck.diagnose.explain import kernel
from railcheck.diagnose.explain.explanation import Explanation
from railcheck.diagnose.explain.messages import UNKNOWN
from railcheck.diagnose.explain.reading import Clue, Reading
from railcheck.judge.catalogue.nccl import ALL_REDUCE
from railcheck.judge.catalogue.nccl.limits import PUBLISHED_RANGE

_WIDTH = 100

# The catalogue's advice for these speaks of a run's attachments, or of retests that only a run makes.
_ADVICE = {
    "launcher-failed": "The launcher could not run the job. Launch `hostname` the same way, "
    "then a small MPI job.",
    "nccl-group-slow": "NCCL is slow on these nodes. Compare pairs of them, "
    "and check routing and NCCL's settings.",
    "link-slow": "One of the two ports, or the path between them, is slow. Test each against a third.",
    "node-unreachable": "A node does not answer. Check its power, its management link and its kernel log.",
}
_NCCL_STEPS = (
    "Run again with NCCL_DEBUG=INFO, and explain the output of all ranks: the first error can be on any.",
    "Run each node alone, then pairs, to find a node that always fails.",
)
_LAUNCHER_STEPS = ("Launch `hostname` the same way, to tell the launcher's faults from the program's.",)
_STEPS = {
    "nccl-tests": _NCCL_STEPS,
    "nccl": _NCCL_STEPS,
    "mpirun": _LAUNCHER_STEPS,
    "srun": _LAUNCHER_STEPS,
    "perftest": (
        "Explain the other end's output too, and give both ends the same options.",
        "Check with `ibv_devinfo` that both ports are active, then try with only -d and -x.",
    ),
}
_LAST_STEPS = (
    "Explain the nodes' kernel logs: `dmesg | railcheck explain -`.",
    "Check the nodes and the fabric with `railcheck run`.",
)


def as_text(explanation: Explanation) -> str:
    advised: set[str] = set()
    sections = (
        _failure(explanation, advised),
        *map(_reading, explanation.readings),
        _speed(explanation),
        _clues("Other faults:" if explanation.errors else "Likely causes:", _faults(explanation), advised),
        _stall(explanation, advised),
        _closing(explanation),
        _clues("Messages that did not stop this run:", explanation.harmless, advised),
    )
    # A log's control characters must not reach the terminal.
    blocks = ("\n".join("".join(c if c.isprintable() else " " for c in line) for line in s) for s in sections)
    return "\n\n".join(block for block in blocks if block)


def _faults(explanation: Explanation) -> tuple[Clue, ...]:
    slow = explanation.speed and explanation.speed.clue
    return (*explanation.faults, slow) if slow else explanation.faults


def _failure(explanation: Explanation, advised: set[str]) -> Iterator[str]:
    if not explanation.errors:
        return
    first, *later = explanation.errors
    from_kernel = kernel.is_system_line(first.line) or "Xid" in first.meaning
    known = explanation.certain or first.causes[0] not in (UNKNOWN, "launcher-failed")
    failed = "The run failed" if explanation.ended else "The run has probably failed"
    if from_kernel and explanation.certain:
        yield f"The first fatal line is line {first.number}:"
    elif known:
        yield f"{failed}. The first fatal line is line {first.number}:"
    else:
        yield f"{failed}, and no cause is known. The first error is on line {first.number}:"
    yield f"  > {first.line}"
    yield from _wrapped(first.meaning, "  ")
    if set(first.causes) != {UNKNOWN}:
        yield "  Likely causes:" if known else "  Possible causes:"
        yield from _causes(first, advised)
    if not known and explanation.lead_up:
        yield "  Just before it:"
        yield from (f"  > {line}" for line in explanation.lead_up)
    if not explanation.certain or first.causes[0] == UNKNOWN:
        yield from _steps(explanation)
    if later:
        yield ""
        yield from _clues("Other errors, which may follow from it:", later, advised)


def _steps(explanation: Explanation) -> Iterator[str]:
    tool = explanation.readings[0].tool if explanation.readings else ""
    yield "  What to try:"
    for step in (*_STEPS.get(tool, ()), *_LAST_STEPS):
        yield from _wrapped(step, "    - ")


def _reading(reading: Reading) -> Iterator[str]:
    verdict = f"not a valid result: {reading.problem}" if reading.problem else "a valid result"
    yield "A kernel log." if reading.tool == kernel.TOOL else f"{reading.tool}: {verdict}."
    for statement in reading.statements:
        yield from _wrapped(statement, "  - ")


def _speed(explanation: Explanation) -> Iterator[str]:
    if explanation.speed:
        yield from _wrapped(" ".join(explanation.speed.statements), "")
    elif figures := [each.speed for each in explanation.readings if each.speed and not each.problem]:
        yield "Speed is not judged. --inventory FILE compares it with your cluster's limit."
        ranks = list(figures[0].ranks_per_host.values())
        if figures[0].benchmark == ALL_REDUCE.name and len(ranks) > 1 and set(ranks) == {8}:
            yield from _wrapped(f"{PUBLISHED_RANGE}.", "")


def _stall(explanation: Explanation, advised: set[str]) -> Iterator[str]:
    if stall := explanation.stall:
        yield "The log does not show that the run finished, and holds no error."
        yield from _wrapped(stall.meaning, "  ")
        yield from _causes(stall, advised)
        yield from _steps(explanation)


def _closing(explanation: Explanation) -> Iterator[str]:
    if explanation.errors or explanation.stall or _faults(explanation):
        return
    if explanation.readings:
        yield "No known fault shows in this log."
    else:
        yield "This holds no output of nccl-tests, NCCL, perftest, osu_bw, a launcher, the kernel or"
        yield "`nvidia-smi topo -m`, and no error. If a run failed, give its whole output, stderr included."


def _clues(heading: str, clues: Iterable[Clue], advised: set[str]) -> Iterator[str]:
    for index, clue in enumerate(clues):
        yield "" if index else heading
        if clue.line:
            yield f"  > {clue.line}"
        yield from _wrapped(clue.meaning, "  ")
        yield from _causes(clue, advised)


def _causes(clue: Clue, advised: set[str]) -> Iterator[str]:
    for cause_id in clue.causes:
        if cause_id != UNKNOWN:
            cause = CAUSES[cause_id]
            advice = _ADVICE.get(cause_id, f"{cause.title}. {cause.advice}")
            yield from _wrapped(f"{cause_id}: {'see above.' if cause_id in advised else advice}", "    - ")
            advised.add(cause_id)


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
