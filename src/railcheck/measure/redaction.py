"""Keep the values of secret-looking environment variables out of the evidence, and so out of every report."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from railcheck.inventory.secrets import is_secret
from railcheck.remote.protocol import Batch, Cluster, Lost, Output, Reply

HIDDEN = "[redacted]"

_WORDS = ("TOKEN", "SECRET", "PASS", "CREDENTIAL", "KEY")
"""Every secret's name has one, and most output has none, which spares the pattern."""
_ASSIGNMENT = re.compile(r"\b([A-Z][A-Z0-9_]{0,100})=(?!\[redacted\])('[^'\n]*'|\"[^\"\n]*\"|\S+)")
_SHORTEST_TELLING_VALUE = 6
"""Replacing a shorter one, such as `1`, wherever it occurs would garble the results."""


class Redactor:
    def __init__(self, env: Mapping[str, str]) -> None:
        values = {value for name, value in (*os.environ.items(), *env.items()) if is_secret(name)}
        telling = (v for v in values if len(v) >= _SHORTEST_TELLING_VALUE and not os.path.isabs(v))
        self._values = sorted(telling, key=len, reverse=True)

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        if "=" in text and any(word in text for word in _WORDS):
            return _ASSIGNMENT.sub(
                lambda found: f"{found[1]}={HIDDEN}" if is_secret(found[1]) else found[0], text
            )
        return text

    def output(self, output: Output) -> Output:
        words = "\n".join(output.argv)
        argv = output.argv if self.text(words) == words else tuple(map(self.text, output.argv))
        stdout, stderr = self.text(output.stdout), self.text(output.stderr)
        if (argv, stdout, stderr) == (output.argv, output.stdout, output.stderr):
            return output
        return replace(output, argv=argv, stdout=stdout, stderr=stderr)


class RedactingCluster:
    def __init__(self, cluster: Cluster, redactor: Redactor) -> None:
        self._cluster = cluster
        self._redactor = redactor

    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        replies = self._cluster.exchange(batches) if batches else {}
        for reply in replies.values():
            if isinstance(reply, Reply):
                reply.outputs.update({key: self._redactor.output(out) for key, out in reply.outputs.items()})
        return replies

    def close(self) -> None:
        self._cluster.close()
