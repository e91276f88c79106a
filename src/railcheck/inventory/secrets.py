"""Which environment variables look as if they held a secret."""

import re

_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|APIKEY)|(?:^|_)(?:KEY|PASS)(?:_|$)", re.I
)


def is_secret(name: str) -> bool:
    return bool(_NAME.search(name))
