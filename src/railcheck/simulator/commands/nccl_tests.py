"""`all_reduce_perf` and its kin."""

import re
from dataclasses import dataclass
from math import inf, log2

from railcheck.simulator.commands import nccl_log
from railcheck.simulator.commands.call import Exit, Result
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.traffic.collective import Member, peak_busbw

TOOLS = ("all_reduce_perf", "all_gather_perf", "reduce_scatter_perf", "alltoall_perf")
PROGRAM = re.compile("|".join(TOOLS))
"""Matches the start of the name, which may have a suffix."""

_OPTIONS = Options(
    "-b|--minbytes= -e|--maxbytes= -f|--stepfactor= -i|--stepbytes= -g|--ngpus= -t|--nthreads= -n|--iters= "
    "-w|--warmup_iters= -c|--check= -a|--average= -d|--datatype= -o|--op= -T|--timeout= -N|--run_cycles=",
    exit_code=0,
    usage="invalid option '?'\nUSAGE: all_reduce_perf \n\t[-t,--nthreads <num threads>] \n",
)
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
_START_UP_S = 8.0
_LEAST_LOAD_BYTES = 1024
_CUDA_FAILURE, _NCCL_FAILURE, _INVALID_USAGE, _WRONG_VALUES = 2, 3, 5, 7
_COLUMNS = (
    f"#\n#{'out-of-place':>74}{'in-place':>31}\n"
    f"#       size         count      type   redop    root{'     time   algbw   busbw  #wrong' * 2}\n"
    f"#        (B)    (elements){' ' * 26}{'     (us)  (GB/s)  (GB/s)        ' * 2}\n"
)


@dataclass(frozen=True, slots=True)
class _Sweep:
    collective: str
    first_bytes: int
    last_bytes: int
    factor: int
    step_bytes: int
    gpus_per_process: int
    iterations: int
    warm_ups: int
    checks: bool

    def sizes(self, limit: int) -> list[int]:
        size, sizes = max(1, self.first_bytes), []
        while size <= limit:
            sizes.append(size)
            size = size * self.factor if self.factor > 1 else size + self.step_bytes
        return sizes


def run(model: Model, argv: tuple[str, ...], members: list[Member]) -> Result:
    sweep = _parse(argv)
    for member in members:
        member.gpus_per_process = sweep.gpus_per_process
    if all(member.node.nccl_tests_have_mpi for member in members):
        return _run_job(model, sweep, members)
    # Each process takes itself for the whole job.
    results = [
        _run_job(model, sweep, [Member(member.node, 1, member.env, member.hostname, member.gpus_per_process)])
        for member in members
        for _ in range(member.processes)
    ]
    return Result(
        "".join(result.stdout for result in results),
        "".join(result.stderr for result in results),
        max(result.exit_code for result in results),
        max(result.duration_s for result in results),
    )


def _parse(argv: tuple[str, ...]) -> _Sweep:
    flags, _ = _OPTIONS.parse(argv)

    def number(flag: str, default: int) -> int:
        match = re.fullmatch(r"(\d+)([KMG]?)", flags.get(flag, str(default)).upper())
        if not match:
            raise Exit(Result(stderr=f"invalid size specified for '{flag}'\n", exit_code=255))
        return int(match[1]) * _UNITS[match[2]]

    return _Sweep(
        collective=argv[0].rpartition("/")[2].partition("_perf")[0],
        first_bytes=number("-b", 2**25),
        last_bytes=number("-e", 2**25),
        factor=number("-f", 1),
        step_bytes=number("-i", 2**20) or 1,
        gpus_per_process=number("-g", 1) * number("-t", 1),
        iterations=number("-n", 20),
        warm_ups=number("-w", 1),
        checks=number("-c", 1) > 0,
    )


def _run_job(model: Model, sweep: _Sweep, members: list[Member]) -> Result:
    result = Result(_title(sweep, members[0]), duration_s=_START_UP_S)
    if _fail_on_cuda(model, result, members):
        return result
    result.stdout += _rank_lines(members)
    memory_limit = (members[0].gpus[0].kind.memory_mib * 2**20 - 5 * 2**30) // (3 if sweep.checks else 2)
    if sweep.last_bytes > memory_limit:
        result.stdout += f"#\n# Reducing maxBytes to {memory_limit} due to memory limitation\n"
    _log(result, members[0], nccl_log.info_lines(model, members))
    if failure := nccl_log.start_up_failure(model, members):
        if failure.member.env.get("NCCL_DEBUG"):
            _log(result, failure.member, nccl_log.warning_line(failure))
        _fail(
            result, failure.member, f"Test NCCL failure common.cu:1012 '{failure.result} / '", _NCCL_FAILURE
        )
        return result
    result.stdout += _COLUMNS
    # A few bytes put no load on anything, and so meet none of the faults that show only under load.
    peak = peak_busbw(model, sweep.collective, members) if sweep.last_bytes >= _LEAST_LOAD_BYTES else inf
    if peak is None:
        result.duration_s = inf
        return result
    _add_table(result, sweep, sweep.sizes(min(sweep.last_bytes, memory_limit)), members, peak)
    for member in members:
        for gpu in member.gpus:
            member.node.use_gpu(gpu, model.now + 1, model.now + result.duration_s)
    return result


def _title(sweep: _Sweep, member: Member) -> str:
    major, minor, patch = ([*map(int, re.findall(r"\d+", member.node.versions.nccl)), 0, 0, 0])[:3]
    code = major * 10000 + minor * 100 + patch
    step = f"{sweep.factor}(factor)" if sweep.factor > 1 else f"{sweep.step_bytes}(bytes)"
    return (
        f"# nccl-tests version 2.17.8 nccl-headers={code} nccl-library={code}\n"
        f"# Collective test starting: {sweep.collective}_perf\n"
        f"# nThread 1 nGpus {sweep.gpus_per_process} minBytes {sweep.first_bytes} "
        f"maxBytes {sweep.last_bytes} step: {step} warmup iters: {sweep.warm_ups} iters: {sweep.iterations} "
        f"agg iters: 1 validation: {int(sweep.checks)} graph: 0\n#\n# Using devices\n"
    )


def _fail_on_cuda(model: Model, result: Result, members: list[Member]) -> bool:
    for member in members:
        if error := member.node.cuda_error:
            _fail(result, member, f"Test CUDA failure common.cu:891 '{error[1]}'", _CUDA_FAILURE)
        elif (seen := len(set(member.node.gpus) - model.gpus_hidden_from_jobs)) < member.ranks:
            result.stdout += f"Invalid number of GPUs: {member.ranks} requested but only {seen} were found.\n"
            _fail(result, member, "", _INVALID_USAGE)
    return result.exit_code != 0


def _fail(result: Result, member: Member, message: str, exit_code: int) -> None:
    if message:
        result.stdout += f"{member.hostname}: {message}\n"
    result.stdout += f" .. {member.hostname} pid {nccl_log.first_pid(member)}: Test failure common.cu:1454\n"
    result.exit_code = exit_code


def _log(result: Result, member: Member, text: str) -> None:
    destination = member.env.get("NCCL_DEBUG_FILE", "/dev/stdout")
    if destination == "/dev/stderr":
        result.stderr += text
    elif destination == "/dev/stdout":
        result.stdout += text


def _rank_lines(members: list[Member]) -> str:
    lines: list[str] = []
    for member in members:
        pid = nccl_log.first_pid(member)
        for device, gpu in enumerate(member.gpus):
            lines.append(
                f"#  Rank {len(lines):2} Group  0 Pid {pid + device // member.gpus_per_process:6} "
                f"on {member.hostname:>10} device {device:2} [{gpu.pci.bdf[:-2]}] {gpu.name}\n"
            )
    return "".join(lines)


def _add_table(result: Result, sweep: _Sweep, sizes: list[int], members: list[Member], peak: float) -> None:
    ranks = sum(member.ranks for member in members)
    reduces = sweep.collective in ("all_reduce", "reduce_scatter")
    factor = (2 if sweep.collective == "all_reduce" else 1) * (ranks - 1) / ranks
    pieces = 1 if sweep.collective == "all_reduce" else ranks
    latency_us = 18 + 12 * log2(len(members))
    wrong = 96 * any(member.node.corrupts_values for member in members)
    out_of_place = str(wrong) if sweep.checks else "N/A"
    in_place = "N/A" if sweep.collective == "alltoall" else out_of_place
    total = 0.0
    for requested in sizes:
        count = requested // 4 // pieces
        size = count * 4 * pieces
        time_us = latency_us + size * factor / peak / 1e3
        algbw = size / time_us / 1e3
        group = f"{time_us:8.{2 if time_us < 1e4 else 1}f} {algbw:7.2f} {algbw * factor:7.2f}"
        result.stdout += (
            f"{size:12} {count:13}     float {'sum' if reduces else 'none':>7}      -1 "
            f"{group} {out_of_place:>7} {group} {in_place:>7}\n"
        )
        result.duration_s += 2 * (sweep.iterations + sweep.warm_ups) * time_us / 1e6
        total += algbw * factor
    errors = 2 * len(sizes) if wrong and sweep.checks else 0
    result.exit_code = _WRONG_VALUES if errors else 0
    result.stdout += (
        f"# Out of bounds values : {errors} {'FAILED' if errors else 'OK'}\n"
        f"# Avg bus bandwidth    : {total / max(1, len(sizes)):g} \n#\n"
        f"# Collective test concluded: {sweep.collective}_perf\n"
    )
