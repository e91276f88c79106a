"""What the simulator does not model, written into its replies."""

from dataclasses import replace

from railcheck.remote.protocol import Output


class Edited:
    """`links` and `files` join every reply. `answers` gives, by node and program, what that prints."""

    def __init__(self, cluster, links=(), *, files=(), answers=(), replace_text=("", "")):
        self.model, self._cluster = cluster.model, cluster
        self._links, self._files = dict(links), dict(files)
        self._answers, self._replace_text = dict(answers), replace_text

    def exchange(self, batches):
        replies = self._cluster.exchange(batches)
        for node, reply in replies.items():
            reply.links.update(self._links)
            reply.files.update(self._files)
            reply.outputs.update({key: self._edit(node, output) for key, output in reply.outputs.items()})
        return replies

    def _edit(self, node, output):
        if text := self._answers.get(node, {}).get(output.argv[0]):
            return Output(output.argv, 0, text)
        return replace(output, stdout=output.stdout.replace(*self._replace_text))
