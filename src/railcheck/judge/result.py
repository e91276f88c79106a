"""What one attempt yielded: a value, or the reason why there is none."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from railcheck.inventory.ranges import fold
from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts.evidence import not_installed
from railcheck.judge.records import Attempt
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import signatures


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    cause: str
    fault: bool = False
    """The cluster is at fault. Otherwise the benchmark could not run properly, and proves nothing."""
    at: tuple[Subject, ...] = ()
    """Set only where the output itself singles out nodes or ports."""
    suspected: bool = False
    """The cause is a guess, as from an error message."""

    @classmethod
    def of(cls, error: Failure | NotChecked) -> "Problem":
        at = (error.at,) if error.at else ()
        is_fault = isinstance(error, Failure)
        return cls(str(error), error.cause, is_fault, at, isinstance(error, Failure) and error.suspected)

    def error(self) -> Failure | NotChecked:
        at = self.at[0] if self.at else None
        if self.fault:
            return Failure(self.message, cause=self.cause, at=at, suspected=self.suspected)
        return NotChecked(self.message, cause=self.cause, at=at)


class Answer(NamedTuple):
    """What was computed. It is held to the other answers of the run, as no constant would suit every GPU."""

    among: str
    """Equal for those that must agree."""
    digest: str
    cause: str
    """Of one that differs."""

    def objection(self, digests: Counter[str]) -> Problem | None:
        """On a tie nothing shows which is right, so each is suspected."""
        rival, count = next((pair for pair in digests.most_common(2) if pair[0] != self.digest), ("", 0))
        if not count or digests[self.digest] > count:
            return None
        message = f"its result is {self.digest}, but {count} of {digests.total()} like it have {rival}"
        return Problem(message, self.cause, fault=True, suspected=digests[self.digest] == count)


@dataclass(frozen=True, slots=True)
class Result:
    value: float | None = None
    problem: Problem | None = None
    curve: tuple[tuple[int, float], ...] = ()
    note: str = ""
    """What the value's validity rests on, where that is less than usual."""
    unproven_nodes: tuple[str, ...] = ()
    """The job kept no log, so the value counts only if another shows that these nodes use the fabric."""
    method: str = ""
    """What measured it, where there is a choice. A value is compared only with those of the same method."""
    faults: tuple[Problem, ...] = ()
    """What was wrong, whatever the value. No retest clears them."""
    hindrance: Problem | None = None
    """What would explain a bad value, and is no fault beside a good one."""
    answer: Answer | None = None
    flows: tuple[float, ...] = ()
    """Of a sum: what each sender reached."""


def never_ran(attempt: Attempt) -> Problem | None:
    """A node was lost, or the launcher could not start the job."""
    for name, lost in attempt.lost.items():
        others = attempt.lost.keys() - {name}
        message = f"{lost.message.rstrip('.')}. Also lost: {fold(others)}" if others else lost.message
        return Problem(message, lost.cause, at=(Subject(name),))
    if attempt.launch_error:
        cause, message = attempt.launch_error
        return Problem(
            message, cause, at=(Subject(attempt.launch_error_at),) if attempt.launch_error_at else ()
        )
    return None


def _cause(signature: signatures.Signature) -> str:
    """A run never asks for more GPUs than nvidia-smi showed, so where they run short, some were hidden."""
    return "gpus-hidden" if signature.setup and "gpus-hidden" in signature.causes else signature.causes[0]


def why_it_failed(program: str, outputs: list[tuple[str, Output]], *, launched: bool = False) -> Problem:
    """Explain a run that gave no whole table. One end's error is often only an echo of the other's.

    A launcher's output comes from all of a job's nodes, and so points at none of them.
    """
    for node, output in outputs:
        if output.problem == "missing":
            missing = not_installed(output.argv[0], in_image=bool(output.within))
            return Problem(str(missing), missing.cause, at=(Subject(node),))
        if output.problem == "port-in-use":
            message = "other processes hold the TCP ports from rdma.first_tcp_port up"
            return Problem(message, "control-connection-failed", at=(Subject(node),))
    stopped = any(output.problem in ("timeout", "flood") for _, output in outputs)
    for match in signatures.fatal("\n".join(output.text for _, output in outputs)):
        signature = match.signature
        if not (stopped and signature.role is signatures.Role.ECHO):  # Of our own kill.
            message = f'{program} failed with "{match.line}". {signature.meaning}'
            return Problem(message, _cause(signature), fault=not signature.setup, suspected=True)
    # A server that never listened is the only one to have run, and cannot have been held up by a peer.
    alone = (Subject(outputs[0][0]),) if len(outputs) == 1 and not launched else ()
    for node, output in outputs:
        if output.problem == "flood":
            message = f"{program} flooded its output, and was stopped"
            return Problem(message, "benchmark-failed", at=() if launched else (Subject(node),))
    if any(output.problem == "timeout" for _, output in outputs):
        return Problem(f"{program} hung, and was stopped at its time limit", "benchmark-failed", at=alone)
    return Problem(f"{program} ended without a whole result table", "benchmark-failed", at=alone)
