"""The commands that take rejected nodes out of service and bring accepted ones back. We only print them."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from railcheck.inventory.ranges import expand, fold
from railcheck.judge.facts import keys
from railcheck.measure.judged_run import JudgedRun
from railcheck.report import text
from railcheck.report.results import Results

_MARK = "railcheck:"
_LABEL = "railcheck/cordoned"
_NODES_A_LINE = 32
_ALWAYS_FEW, _MOST_SHARE = 4, 0.25


def scheduler_commands(results: Results, judged: JudgedRun) -> list[str]:
    """Each line reads the node's state first, so that what someone else took out stays as they left it."""
    document, nodes = judged.inventory.document, judged.inventory.nodes
    if document.node_pods or document.nccl.launcher == "kubernetes":
        take_out, bring_back = _cordon, _uncordon
        names = {name: node.address if document.node_pods else name for name, node in nodes.items()}
    elif document.nccl.launcher == "slurm" or _has_slurm(judged):
        take_out, bring_back, names = _drain, _undrain, {name: name for name in nodes}
    else:
        return []
    confirmed = (each for each in reversed(results.findings) if each.certainty == "confirmed")
    reasons = {
        names[part.node]: f"{_MARK} {text.one_line(finding.title, 80)}"
        for finding in confirmed
        for part in finding.parts
        if part.node and finding.kind != "setup" and results.node_verdicts[part.node].verdict == "rejected"
    }
    lines = []
    if len(reasons) > max(_ALWAYS_FEW, len(nodes) * _MOST_SHARE):
        lines.append(
            f"# {len(reasons):,} nodes are rejected, which is too many to take out by a pasted command."
        )
    elif reasons:
        lines += take_out(dict(sorted(reasons.items())))
    usable = [names[name] for name in expand(results.usable_nodes)] if results.usable_nodes else []
    return [*lines, *(bring_back(usable) if usable else ())]


def _has_slurm(judged: JudgedRun) -> bool:
    answers = (node.evidence.attempt(keys.SLURM_JOBS) for node in judged.fleet.nodes)
    return any(answer and answer.ok for answer in answers)


def _drain(reasons: Mapping[str, str]) -> Iterator[str]:
    yield "# Keep new jobs off the rejected nodes; running ones finish. To undo: State=UNDRAIN."
    for name, reason in reasons.items():
        node = shlex.quote(name)
        has_no_reason = f"sinfo -h -N -n {node} -o %E | grep -qx none"
        yield f"{has_no_reason} && scontrol update NodeName={node} State=DRAIN Reason={shlex.quote(reason)}"


def _undrain(names: Sequence[str]) -> Iterator[str]:
    yield "# Return the accepted nodes that railcheck's command drained. To undo: State=DRAIN with a Reason."
    listing = f"sinfo -h -N -n {shlex.quote(fold(names))} -o '%N %E'"
    ours = f"{listing} | awk '$2 == \"{_MARK}\" {{print $1}}' | sort -u"
    yield f"{ours} | xargs -r -I NODE scontrol update NodeName=NODE State=UNDRAIN"


def _cordon(reasons: Mapping[str, str]) -> Iterator[str]:
    yield "# Keep new pods off the rejected nodes; running ones stay. To undo: kubectl uncordon NODE."
    for name, reason in reasons.items():
        node, note = shlex.quote(name), shlex.quote(f"railcheck/reason={reason}")
        is_out = f"kubectl get node {node} -o 'jsonpath={{.spec.unschedulable}}' | grep -q true"
        label = f"kubectl label --overwrite node {node} {_LABEL}=true"
        annotate = f"kubectl annotate --overwrite node {node} {note}"
        yield f"{is_out} || {{ kubectl cordon {node} && {label} && {annotate}; }}"


def _uncordon(names: Sequence[str]) -> Iterator[str]:
    yield "# Return the accepted nodes that railcheck's command cordoned. To undo: kubectl cordon NODE."
    for some in (names[at : at + _NODES_A_LINE] for at in range(0, len(names), _NODES_A_LINE)):
        ours = shlex.quote(f"{_LABEL},kubernetes.io/hostname in ({','.join(some)})")
        yield f"kubectl uncordon -l {ours} && kubectl label nodes -l {ours} {_LABEL}-"
