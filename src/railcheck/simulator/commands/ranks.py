"""`python3`, as far as it runs a node's share of railcheck's own collective."""

import json
from dataclasses import dataclass, field
from math import log2

from railcheck.simulator import chance
from railcheck.simulator.commands import nccl_log, sockets
from railcheck.simulator.commands.call import Call, Later, Result, hang
from railcheck.simulator.commands.options import Options
from railcheck.simulator.traffic.collective import Member, peak_busbw

_OPTIONS = Options(
    "--first-bytes= --last-bytes= --gpus= --nodes= --place= --id= --library= --patience= --deadline="
)
_START_UP_S, _ITERATIONS = 6.0, 22
_REMOTE_ERROR, _NO_SUCH_GPU = 6, 101


@dataclass
class _Share:
    member: Member
    flags: dict[str, str]
    result: Result = field(default_factory=lambda: Result(duration_s=_START_UP_S))

    def say(self, event: str, **fields: object) -> None:
        self.result.stdout += json.dumps({"event": event, **fields}) + "\n"

    def stop(self, kind: str, message: str, code: int = 0, gpu: int | None = 0) -> None:
        self.say("stopped", kind=kind, message=message, code=code, gpu=gpu)
        self.result.exit_code = 1

    def give_up(self, kind: str, what: str) -> None:
        self.result.duration_s += int(self.flags["--patience"])
        self.stop(kind, f"{what} for {self.flags['--patience']} s")


def emulate(call: Call) -> Result | Later:
    flags, [work] = _OPTIONS.parse((call.program, *call.args[3:]))
    share = _Share(Member(call.node, int(flags.get("--gpus", 1)), call.env, call.node.hostname), flags)
    if "libnccl" in call.lacking:
        share.stop("lacking", "libnccl.so.2 is in none of the usual places", gpu=None)
        return share.result
    if work == "id":
        share.say("id", id=f"{chance.bits(call.model.attempt(f'id {call.node.name}'), 64):0256x}")
        return hang(share.result.stdout)
    share.say("start", collective=work, gpus=share.member.ranks, place=int(flags["--place"]))
    meetings, key = call.machinery.meetings, flags.get("--id", call.node.name)
    meetings.setdefault(key, []).append(share)

    def finish() -> Result:
        if shares := meetings.pop(key, None):  # The first that is asked runs the job for all.
            _run(call, work, sorted(shares, key=lambda each: int(each.flags["--place"])))
        return share.result

    return finish


def _run(call: Call, collective: str, shares: list[_Share]) -> None:
    members = [share.member for share in shares]
    joining = [share for share in shares if _comes_to_join(call, share)]
    can_meet = len(members) == 1 or all(map(sockets.nccl_leads_out, members))
    if len(joining) < int(shares[0].flags["--nodes"]) or not can_meet:
        for share in joining:
            share.give_up("waiting", "waited for the others to join")
        return
    for share, log in zip(shares, nccl_log.info_by_member(call.model, members), strict=True):
        share.result.stderr += log
        share.say("joined", ranks=sum(member.ranks for member in members))
    failure, dying = (
        nccl_log.start_up_failure(call.model, members),
        [s for s in shares if s.member.node.rank_dies],
    )
    for share in shares if failure or dying else ():
        if share in dying:
            share.stop("died", "was ended by signal 9", gpu=share.member.node.rank_dies[0])
        elif failure and share.member is failure.member:
            share.result.stderr += nccl_log.warning_line(failure)
            share.stop("nccl", f"the collective gave '{failure.result}'", 2)
        else:
            share.stop(
                "nccl",
                "the collective gave 'remote process exited or there was a network error'",
                _REMOTE_ERROR,
            )
    if not (failure or dying):
        _sweep(call, collective, shares)


def _comes_to_join(call: Call, share: _Share) -> bool:
    node = share.member.node
    if error := node.cuda_error:
        share.stop("cuda", f"cuInit gave {error[1]} ({error[0]})", error[0])
    elif (seen := len(set(node.gpus) - call.model.gpus_hidden_from_jobs)) < share.member.ranks:
        share.stop("cuda", "cuDeviceGet gave CUDA_ERROR_INVALID_DEVICE (101)", _NO_SUCH_GPU, seen)
    else:
        share.say("joining", nccl=node.versions.nccl, library="libnccl.so.2")
    return not share.result.exit_code


def _sweep(call: Call, collective: str, shares: list[_Share]) -> None:
    members, flags = [share.member for share in shares], shares[0].flags
    if (peak := peak_busbw(call.model, collective, members)) is None:
        for share in shares:
            share.give_up("stalled", "made no progress")
        return
    ranks, last = sum(member.ranks for member in members), int(flags["--last-bytes"])
    factor = (2 if collective == "all_reduce" else 1) * (ranks - 1) / ranks
    wrong = 48 * any(member.node.corrupts_values for member in members)
    sizes = [last >> step for step in range(63, -1, -1) if last >> step >= int(flags["--first-bytes"])]
    for share in shares:
        for size in (max(1, each // ranks // 16) * 16 * ranks for each in sizes):
            seconds = (18 + 12 * log2(len(members))) / 1e6 + size * factor / peak / 1e9
            share.say("row", bytes=size, seconds=seconds, wrong=wrong)
            share.result.duration_s += _ITERATIONS * seconds
        share.say("end")
        for gpu in share.member.gpus:
            share.member.node.use_gpu(gpu, call.time + 1, call.time + share.result.duration_s)
