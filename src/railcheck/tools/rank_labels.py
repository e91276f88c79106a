"""The labels that launchers and log collectors put before each line of a job's output."""

import re

_LABEL = re.compile(
    r"\[[^][\s]{1,200}\]<std(?:out|err)>: ?"  # mpirun --tag-output
    r"|\[[a-z_]{1,20}\d{1,7}\]: ?"  # torchrun
    r"|\[pod/[^][\s]{1,300}\] "  # kubectl logs --prefix
    r"|\[\d{1,7}\] "  # Hydra's -l, and jsrun
    r"| {0,6}\d{1,7}:(?: |$)"  # srun --label
    # kubectl logs --timestamps
    r"|\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) [FP] )?(?!\S{1,64} kernel:)"
    r"|[\w.-]{1,100} {1,40}\| (?=.)"  # docker compose
    r"|> "  # a quotation in a mail
)
_HOST = re.compile(r"[A-Za-z][\w.-]{0,100}: ")
_MOST_NESTED = 4


def strip(text: str) -> str:
    """The same lines, without their labels."""
    lines = [_without_labels(line) for line in text.split("\n")]
    # pdsh and clush name the host. Tools begin some of their own lines so, but never nearly all.
    hosts = [_HOST.match(line) for line in lines]
    if sum(map(bool, hosts)) >= max(2, 0.8 * sum(map(bool, lines))):
        lines = [line[host.end() :] if host else line for line, host in zip(lines, hosts, strict=True)]
    return "\n".join(lines)


def _without_labels(line: str) -> str:
    for _ in range(_MOST_NESTED):
        if not (label := _LABEL.match(line)):
            break
        line = line[label.end() :]
        # A row is printed in pieces, and some launchers label each. NCCL's own `[0]` follows a blank.
        if label[0].startswith("[") and label[0] in line and "NCCL " not in line:
            line = line.replace(label[0], " ")
    return line
