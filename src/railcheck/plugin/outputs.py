"""The fixtures of the `command` marker. PYTEST_DONT_REWRITE"""

import pytest

from railcheck.judge.facts import Node
from railcheck.judge.facts.read import site_key
from railcheck.plugin.markers import commands_of
from railcheck.remote.protocol import Output


@pytest.fixture
def output(request: pytest.FixtureRequest, node: Node) -> Output:
    """What the command in `@pytest.mark.command` printed on the node, whatever its exit code."""
    return node.output(site_key(commands_of(request.node)[-1]))  # The test's own, before its file's.


@pytest.fixture
def outputs(request: pytest.FixtureRequest, node: Node) -> list[Output]:
    """What each `@pytest.mark.command` printed on the node, from the topmost marker down."""
    return [node.output(site_key(command)) for command in commands_of(request.node)]
