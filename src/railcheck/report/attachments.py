"""Raw output, as it is attached to a check. The evidence folder always holds the whole of it."""

from railcheck.diagnose.results import Attachment
from railcheck.remote.protocol import Output

_MOST_CHARACTERS = 12_000


def shortened(text: str) -> str:
    if len(text) <= _MOST_CHARACTERS:
        return text
    half = _MOST_CHARACTERS // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half} characters left out; evidence/ has them all]\n{text[-half:]}"
    )


def transcript(output: Output) -> str:
    ending = output.problem or f"exit code {output.exit_code}"
    return f"$ {output.command_line}\n{output.text}\n[{ending}]"


def attachment_of(node: str, output: Output) -> Attachment:
    return Attachment(
        title=f"{node}: {output.argv[0].rpartition('/')[2]}", text=shortened(transcript(output))
    )
