"""ssh_config, jump hosts and proxy commands."""

import pytest
from support.machine import free_port
from support.processes import causes

from railcheck.remote.protocol import Batch
from railcheck.remote.settings import SshOptions, Target
from railcheck.remote.ssh import SshTransport
from railcheck.remote.ssh_config import Routes


@pytest.fixture
def behind_jump(start_sshd):
    def start(count):
        nodes = start_sshd(count, config="MaxStartups 100")
        jump = start_sshd(key=nodes.key)
        nodes.known_hosts.write_text(nodes.known_hosts.read_text() + jump.known_hosts.read_text())
        return nodes, jump, f"{jump.user}@{jump.addresses[0]}:{jump.port}"

    return start


def test_user_config_with_include_supplies_everything(sshd, connect, tmp_path):
    (tmp_path / ".ssh/conf.d").mkdir(parents=True)
    (tmp_path / ".ssh/conf.d/gpu").write_text(
        f"Host gpu*\n HostName {sshd.addresses[0]}\nHost other\n Port 1\n"
    )
    (tmp_path / ".ssh/config").write_text(
        f"Include conf.d/*\nPort {sshd.port}\nIdentityFile {sshd.key}\n"
        f"UserKnownHostsFile ~/absent {sshd.known_hosts}\n"
    )
    targets = [Target("node1", "gpu01")]
    assert causes(connect(targets, SshTransport(SshOptions())), targets) == {None}


def test_system_known_hosts(sshd, over_ssh, tmp_path):
    sshd.ssh_config.write_text(f"GlobalKnownHostsFile {sshd.known_hosts}\n")
    assert causes(over_ssh(sshd, known_hosts=tmp_path / "absent"), sshd.targets) == {None}


def test_node_wins_over_options_and_options_over_config(tmp_path):
    (tmp_path / "config").write_text("User config\nPort 1\nProxyCommand proxy %r %h %p\n")
    routes = Routes(SshOptions(user="options", config=tmp_path / "config"))
    assert routes.to(Target("a", "a")).proxy_command == "proxy options a 1"
    assert routes.to(Target("a", "a", user="node", port=2)).proxy_command == "proxy node a 2"


def test_chain_of_jump_hosts_under_a_catch_all(tmp_path):
    (tmp_path / "config").write_text("Host *\n ProxyJump outer,me@[::1]:2222\n")
    route = Routes(SshOptions(user="ops", port=2, config=tmp_path / "config")).to(Target("a", "a"))
    hops = [(hop.user, hop.hostname, hop.port) for hop in (route, route.jump, route.jump.jump)]
    assert hops == [("ops", "a", 2), ("me", "::1", 2222), ("ops", "outer", 22)]
    assert route.jump.jump.jump is None


def test_missing_config_file_is_named(sshd, over_ssh, tmp_path):
    lost = over_ssh(sshd, config=tmp_path / "absent").exchange({"node1": Batch()})["node1"]
    assert f"{tmp_path}/absent" in lost.message


def test_many_nodes_share_one_login_to_the_jump_host(behind_jump, over_ssh):
    nodes, jump, address = behind_jump(24)
    assert causes(over_ssh(nodes, jump=address), nodes.targets) == {None}
    assert (jump.logins(), nodes.logins()) == (1, 24)


def test_proxy_jump_is_shared_and_a_dead_node_behind_it_is_only_its_own_loss(behind_jump, connect):
    nodes, jump, address = behind_jump(2)
    nodes.ssh_config.write_text(f"Host *\n ProxyJump {address}\n")
    dead = Target("dead", "127.0.0.1", port=free_port())
    cluster = connect([dead, *nodes.targets], SshTransport(nodes.options()))
    assert "Jump host 127.0.1.1 cannot connect" in cluster.exchange({"dead": Batch()})["dead"].message
    assert causes(cluster, nodes.targets) == {None}
    assert jump.logins() == 1


def test_jump_host_with_an_unknown_key_is_tried_once_and_named(start_sshd, over_ssh):
    nodes, jump = start_sshd(3), start_sshd(config="LogLevel VERBOSE")
    cluster = over_ssh(nodes, jump=f"{jump.addresses[0]}:{jump.port}")
    (lost,) = set(cluster.exchange({target.name: Batch() for target in nodes.targets}).values())
    assert lost.cause == "ssh-host-key"
    assert lost.message.startswith("Jump host 127.0.1.1: ")
    assert jump.log.read_text().count("Connection from") == 1


def test_proxy_command_stays_under_default_max_startups(behind_jump, over_ssh):
    nodes, jump, address = behind_jump(20)
    options = (
        f"-F none -i {nodes.key} -oUserKnownHostsFile={jump.known_hosts} -oKexAlgorithms=curve25519-sha256"
    )
    nodes.ssh_config.write_text(f"ProxyCommand ssh {options} -W %h:%p ssh://{address}\n")
    assert causes(over_ssh(nodes), nodes.targets) == {None}
    assert "MaxStartups" not in jump.log.read_text()


def test_failing_proxy_command_is_quoted(sshd, over_ssh):
    sshd.ssh_config.write_text("ProxyCommand echo token expired >&2\n")
    assert "(token expired)" in over_ssh(sshd).exchange({"node1": Batch()})["node1"].message


@pytest.mark.parametrize("address", ["a;id", "$(id)", "-oProxyCommand=id", "a b", "a\nb"])
def test_odd_addresses_never_reach_a_shell(connect, tmp_path, address):
    (tmp_path / "config").write_text(f"ProxyCommand touch {tmp_path}/ran; echo %h\n")
    cluster = connect([Target("node1", address)], SshTransport(SshOptions(config=tmp_path / "config")))
    assert "shell character" in cluster.exchange({"node1": Batch()})["node1"].message
    assert not (tmp_path / "ran").exists()
