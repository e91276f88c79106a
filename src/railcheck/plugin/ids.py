"""What a test's id says about it."""

from railcheck.suite_files import SUITES

SITE = "site"


def suite_of(test_id: str) -> str:
    return SUITES.get(test_id.partition("/")[0], SITE)


def name_of(test_id: str) -> str:
    return test_id.partition("[")[0].rpartition("::")[2]


def function_of(test_id: str) -> str:
    """Without the case. A site's folder is left out too, as it changes with the list under `site_checks`."""
    path, _, function = test_id.partition("[")[0].partition("::")
    return (
        f"{SITE}/{path.rpartition('/')[2]}::{function}" if suite_of(path) == SITE else f"{path}::{function}"
    )
