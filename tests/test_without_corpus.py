"""A plain clone has no ../shared."""

import shutil
import sys

import pytest
from support.runs import command
from support.shared import CHECKOUT, shared_file


def test_every_parser_is_still_tested():
    # The tests of garbled text assert no values, so they do not count.
    arguments = (
        "tests/tools",
        "-q",
        "-k",
        "not garbled",
        "-p",
        "support.parsers_reached",
        "-p",
        "no:cacheprovider",
    )
    env = {"RAILCHECK_NO_CORPUS": "1", "PYTHONPATH": str(CHECKOUT / "tests")}
    done = command(*arguments, cwd=CHECKOUT, env=env, program=(sys.executable, "-m", "pytest"))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("ci", "no_corpus", "outcome"),
    [("", "", pytest.skip), ("true", "", pytest.fail), ("true", "1", pytest.skip)],
)
def test_a_missing_file_fails_only_a_ci_that_expects_the_corpus(monkeypatch, ci, no_corpus, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("RAILCHECK_NO_CORPUS", no_corpus)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        shared_file("corpus/no-such-file")
    assert raised.type is outcome.Exception


@pytest.mark.parametrize(
    ("no_corpus", "said"), [("", "set RAILCHECK_NO_CORPUS=1"), ("1", "micromamba must be on PATH")]
)
def test_ci_stops_at_once_without_the_corpus(tmp_path, no_corpus, said):
    """The script has no micromamba either, and so ends at its next step, before it installs anything."""
    shutil.copytree(CHECKOUT / ".ci", tmp_path / "clone/.ci")
    for tool in "bash", "dirname":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    env = {"RAILCHECK_NO_CORPUS": no_corpus, "PATH": str(tmp_path)}
    done = command(cwd=tmp_path, env=env, program=(tmp_path / "clone/.ci/run",))
    assert done.returncode == 1
    assert said in done.stdout
