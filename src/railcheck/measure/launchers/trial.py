"""Tries the launcher on pairs of nodes before their first job, so that a site's mistake costs only seconds.

A trial is nccl-tests itself, at the smallest size. It counts only up to the point where MPI has carried its
first messages. What fails later may be hardware, and is left to the real jobs, which can localise it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import failures
from railcheck.measure.launchers.job import Launched, Launcher
from railcheck.tools import nccl_tests

_START_S = 5
"""Beyond the time that the inventory allows a login."""
_SLOWER_THAN_OTHERS = 3
"""Where the pairs that pass are slow too, a node is given longer before it is taken to hang."""
_BYTES = 8
_MOST_WAVES = 3
"""Enough to single out one of three nodes."""
_ENOUGH_HANGS = 4
"""When this many nodes hang and none passes, other pairs would only hang too."""

_Pair = tuple[str, str]


@dataclass(frozen=True, slots=True)
class _Failure:
    refusal: Launched
    partner: str | None = None
    """None if the node failed alone."""
    hung: bool = False


class TriedFirst:
    """A launcher that starts no job of several nodes on a node where MPI cannot start."""

    def __init__(self, launcher: Launcher, inventory: Inventory) -> None:
        self._launcher = launcher
        self._limit_s = inventory.document.ssh.connect_timeout_s + _START_S
        self._slowest_s = 0.0
        self._choose_interface = True
        self._sound: dict[str, None] = {}
        self._failed: dict[str, _Failure] = {}
        self._tried: set[frozenset[str]] = set()

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        not_started = self._try_nodes([job for job in jobs if _needs_trial(job)])
        refusals = [self._refusal(job, not_started) if _needs_trial(job) else None for job in jobs]
        ready = [job for job, refusal in zip(jobs, refusals, strict=True) if refusal is None]
        launched = iter(self._launch(ready))
        results = [refusal or next(launched) for refusal in refusals]
        for job, result in zip(jobs, results, strict=True):
            if job.nodes == (result.launch_error_at,):  # What a node lacks alone, it lacks in company.
                self._failed[job.nodes[0]] = _Failure(result)
        return results

    def _launch(self, jobs: Sequence[Job]) -> list[Launched]:
        jobs = [replace(job, choose_interface=self._choose_interface) for job in jobs]
        results = self._launcher.run(jobs) if jobs else []
        return [failures.with_missing_part(job, result) for job, result in zip(jobs, results, strict=True)]

    def _try_nodes(self, jobs: Sequence[Job]) -> dict[str, tuple[_Pair, Launched]]:
        """Gives, by node, the trials that did not get as far as MPI. Those prove nothing of later rounds."""
        job_of = {node: job for job in jobs for node in job.nodes}
        pending = [node for node in job_of if node not in self._sound and node not in self._failed]
        not_started: dict[str, tuple[_Pair, Launched]] = {}
        for _ in range(_MOST_WAVES):
            for pair, result in self._try_pairs(self._pairs(pending), job_of).items():
                if not self._learn(pair, result, job_of):
                    not_started |= {node: (pair, result) for node in pair if node in pending}
            self._limit_s = max(self._limit_s, math.ceil(_SLOWER_THAN_OTHERS * self._slowest_s))
            pending = [node for node in pending if node not in not_started and self._is_open(node)]
            if not self._sound and sum(each.hung for each in self._failed.values()) >= _ENOUGH_HANGS:
                break
        return not_started

    def _is_open(self, node: str) -> bool:
        failure = self._failed.get(node)
        return node not in self._sound and not (failure and self._is_to_blame(failure))

    def _is_to_blame(self, failure: _Failure) -> bool:
        return failure.partner is None or failure.partner in self._sound

    def _pairs(self, pending: Sequence[str]) -> list[_Pair]:
        """A node that has failed gets a sound partner, while those last. The partner leads."""
        sound = list(self._sound)
        suspects = [node for node in pending if node in self._failed]
        pairs = list(zip(sound, suspects, strict=False))
        waiting: list[str] = []
        for node in [*suspects[len(pairs) :], *(node for node in pending if node not in self._failed)]:
            if other := next((each for each in waiting if {each, node} not in self._tried), None):
                waiting.remove(other)
                pairs.append((other, node))
            else:
                waiting.append(node)
        return [*pairs, *zip(sound[len(suspects) :], waiting, strict=False)]

    def _try_pairs(self, pairs: Sequence[_Pair], job_of: Mapping[str, Job]) -> dict[_Pair, Launched]:
        trials = [self._trial(pair, job_of) for pair in pairs]
        results = self._launch(trials)
        if not self._tried and not any(map(_passed, results)) and any(map(_mpi_failed, results)):
            # The site's own files may name interfaces, and Open MPI refuses ours beside those.
            self._choose_interface = False
            if any(map(_passed, second := self._launch(trials))):
                results = second
            else:
                self._choose_interface = True
        return dict(zip(pairs, results, strict=True))

    def _trial(self, pair: _Pair, job_of: Mapping[str, Job]) -> Job:
        job = job_of[pair[1]]
        return replace(
            job,
            nodes=pair,
            argv=nccl_tests.argv(job.argv[0], first_bytes=_BYTES, last_bytes=_BYTES),
            processes_per_node=1,
            node_env={node: job_of[node].node_env.get(node, {}) for node in pair if node in job_of},
            program_limit_s=min(self._limit_s, job.timeout_s),
        )

    def _learn(self, pair: _Pair, result: Launched, job_of: Mapping[str, Job]) -> bool:
        """False if the trial says nothing of MPI."""
        if _passed(result):
            output = result.outputs["job"][1]
            self._slowest_s = max(self._slowest_s, output.duration_s if output.ok else 0)
            for node in pair:
                self._sound[node] = None
                self._failed.pop(node, None)
        elif _mpi_failed(result):
            limit_s = min(self._limit_s, job_of[pair[1]].timeout_s)
            output = result.outputs["job"][1]
            refusal = Launched(
                {"trial": result.outputs["job"]},
                launch_error=result.launch_error or failures.of_trial(output, limit_s),
            )
            for node, partner in pair, pair[::-1]:
                if node not in self._sound:
                    self._failed[node] = _Failure(refusal, partner, output.duration_s >= limit_s)
        else:
            for node in result.lost:
                self._sound.pop(node, None)
            return False
        self._tried.add(frozenset(pair))
        return True

    def _refusal(self, job: Job, not_started: Mapping[str, tuple[_Pair, Launched]]) -> Launched | None:
        if failed := [node for node in job.nodes if node in self._failed]:
            failure = self._failed[failed[0]]
            alone = len(failed) == 1 and self._is_to_blame(failure)
            return replace(failure.refusal, launch_error_at=failed[0] if alone else None)
        for pair, result in (not_started[node] for node in job.nodes if node in not_started):
            if pair == job.nodes:  # It would only wait as long again.
                outputs = {"trial" if role == "job" else role: each for role, each in result.outputs.items()}
                return replace(result, outputs=outputs)
        return None


def _needs_trial(job: Job) -> bool:
    """The site's MPI, on its own transports, is what the other jobs test."""
    return len(job.nodes) > 1 and not job.site_mpi


def _passed(result: Launched) -> bool:
    return "job" in result.outputs and failures.mpi_worked(result.outputs["job"][1])


def _mpi_failed(result: Launched) -> bool:
    """The launcher itself ran and was given its nodes."""
    if result.lost or "job" not in result.outputs or _passed(result):
        return False
    return result.launch_error in (None, failures.missing_part(result.outputs["job"][1]))
