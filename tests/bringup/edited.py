"""What the simulator does not model, written into its replies."""

from dataclasses import replace

from railcheck.remote.protocol import Output


class Edited:
    """`links` are added to every reply. `answers` gives, by node and then by program, what it prints."""

    def __init__(self, cluster, links=(), *, answers=(), replace_text=("", "")):
        self.model, self._cluster = cluster.model, cluster
        self._links, self._answers, self._replace_text = dict(links), dict(answers), replace_text

    def exchange(self, batches):
        replies = self._cluster.exchange(batches)
        for node, reply in replies.items():
            reply.links.update(self._links)
            reply.outputs.update({key: self._edit(node, output) for key, output in reply.outputs.items()})
        return replies

    def _edit(self, node, output):
        if text := self._answers.get(node, {}).get(output.argv[0]):
            return Output(output.argv, 0, text)
        return replace(output, stdout=output.stdout.replace(*self._replace_text))
