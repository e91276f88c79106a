"""The program only measures. It prints one JSON object on each line, and leaves the judging to the reader."""

import json


def say(event: str, **fields: object) -> None:
    # If nobody reads any more, this raises, which ends the load.
    print(json.dumps({"event": event, **fields}), flush=True)


class Stop(Exception):
    """`kind` is `lacking`, `busy` or `invalid`; or `cuda` or `nccl`, with that library's code."""

    def __init__(self, kind: str, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code
