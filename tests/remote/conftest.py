import itertools
import uuid
from contextlib import ExitStack

import pytest
from support.sshd import Sshd

from railcheck.remote.cluster import RemoteCluster
from railcheck.remote.settings import Periods
from railcheck.remote.ssh import SshTransport

QUICK = Periods(heartbeat_s=0.2, grace_s=0.4, read_timeout_s=0.5)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAILCHECK_LOCK", f"railcheck-test-{uuid.uuid4()}")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_sshd(stack, tmp_path):
    numbers = itertools.count()
    return lambda *args, **kwargs: stack.enter_context(
        Sshd(tmp_path / f"sshd{next(numbers)}", *args, **kwargs)
    )


@pytest.fixture
def sshd(start_sshd):
    return start_sshd()


@pytest.fixture
def connect(stack):
    def connect(targets, transport, run_id="run", periods=QUICK, **kwargs):
        cluster = RemoteCluster(targets, transport, run_id=run_id, periods=periods, **kwargs)
        stack.callback(cluster.close)
        return cluster

    return connect


@pytest.fixture
def over_ssh(connect):
    return lambda sshd, **options: connect(sshd.targets, SshTransport(sshd.options(**options)))
