"""Raw output, as it is attached to a check. The evidence folder always holds the whole of it."""

from railcheck.diagnose.results import Attachment
from railcheck.remote.protocol import Output

_MOST_CHARACTERS = 12_000


def shortened(text: str, most: int = _MOST_CHARACTERS) -> str:
    """The command is at the top, and the result or the error at the bottom."""
    if len(text) <= most:
        return text
    half, cut = most // 2, len(text) - most
    return f"{text[:half]}\n[{cut:,} characters left out; evidence/ has them all]\n{text[-half:]}"


def transcript(output: Output) -> str:
    ending = output.problem or f"exit code {output.exit_code}"
    return f"$ {output.command_line}\n{output.text}\n[{ending}]"


def attachment_of(node: str, output: Output) -> Attachment:
    return Attachment(
        title=f"{node}: {output.argv[0].rpartition('/')[2]}", text=shortened(transcript(output))
    )
