"""Raw output, as it is attached to a check. The evidence folder always holds the whole of it."""

import re

from railcheck.diagnose.results import Attachment, Check
from railcheck.remote.protocol import Output
from railcheck.report.deciding_lines import decides

_MOST_CHARACTERS = 12_000
_GPU_BLOCK = re.compile(r"\n(?=GPU (?:[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:|\d+: ))")
_MOST_LINES_KEPT = 40


def shortened(text: str, most: int = _MOST_CHARACTERS, *, cause: str | None = None) -> str:
    """The command is at the top, and the result at the bottom. Between them, the lines that decide stay."""
    if len(text) <= most:
        return text
    half, cut = most // 2, len(text) - most
    lines = text[half:-half].splitlines()
    kept = [line[:300] for line in lines if decides(cause, line)][:_MOST_LINES_KEPT]
    gap = f"[{cut:,} characters left out{', but for the lines below' * bool(kept)}; evidence/ has them all]"
    return "\n".join([text[:half], gap, *kept, *["[...]"] * bool(kept), text[-half:]])


def transcript(output: Output) -> str:
    ending = output.problem or f"exit code {output.exit_code}"
    return f"$ {output.command_line}\n{output.text}\n[{ending}]"


def attachment_of(node: str, output: Output, check: Check) -> Attachment:
    text = transcript(output)
    if check.at and check.at.gpu is not None and check.at.node == node:
        text = of_one_gpu(text, check.at.gpu)
    title = f"{node}: {output.argv[0].rpartition('/')[2]}"
    return Attachment(title=title, text=shortened(text, cause=check.cause))


def of_one_gpu(text: str, index: int) -> str:
    """Of what nvidia-smi says of each GPU in turn. Any other text stays whole."""
    head, *blocks = _GPU_BLOCK.split(text)
    if not 0 <= index < len(blocks) > 1 or "Unable to determine" in text:
        return text
    return f"{head}\n[the other GPUs are left out; evidence/ has them]\n{blocks[index]}"
