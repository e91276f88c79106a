import os
import socket
import subprocess

import paramiko
import pytest
from support.machine import free_port, wait_until
from support.processes import causes, run, shell, write_script
from support.sshd import make_key, public_key

from railcheck.remote.protocol import Batch, Reply
from railcheck.remote.settings import Target
from railcheck.remote.ssh import SshTransport


def reply(cluster):
    return cluster.exchange({"node1": Batch()})["node1"]


def test_one_connection_carries_more_commands_than_sshd_allows_channels(sshd, over_ssh):
    cluster = over_ssh(sshd)
    batch = Batch(run={str(number): shell(f"echo {number}") for number in range(30)})
    outputs = cluster.exchange({"node1": batch})["node1"].outputs
    assert [int(output.stdout) for output in outputs.values()] == list(range(30))
    large = "é" * 3_000_000
    assert run(cluster, shell("cat", stdin=large)).stdout == large
    assert sshd.logins() == 1


def test_banner_and_noisy_profile_are_harmless(start_sshd, over_ssh, tmp_path):
    (tmp_path / "banner").write_text("Authorised use only\n")
    profile = r"printf 'Welcome \377\nno newline'; head -c 3000000 /dev/zero >&2; (sleep 0.3; echo late) &"
    sshd = start_sshd(config=f"Banner {tmp_path}/banner", profile=profile)
    assert run(over_ssh(sshd), shell("sleep 0.4; echo clean")).text == "clean\n"


def test_refused_login_is_tried_once(sshd, over_ssh, tmp_path):
    cluster = over_ssh(sshd, key=make_key(tmp_path / "other"))
    first = reply(cluster)
    assert first.cause == "ssh-login-refused"
    assert reply(cluster) == first
    wait_until(lambda: "[preauth]" in sshd.log.read_text())
    assert sshd.log.read_text().count("authenticating user") == 1


def test_locked_key_is_named_and_then_found_in_a_crowded_agent(
    start_sshd, over_ssh, stack, tmp_path, monkeypatch
):
    key = make_key(tmp_path / "key")
    sshd = start_sshd(key=key, config="MaxAuthTries 2")
    agent = stack.enter_context(subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], cwd=tmp_path))
    stack.callback(agent.terminate)
    wait_until((tmp_path / "agent").exists)
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    with_agent = {**os.environ, "SSH_AUTH_SOCK": "agent"}
    others = [make_key(tmp_path / f"other{number}") for number in range(3)]
    subprocess.run(["ssh-add", "-q", *others, key], env=with_agent, check=True)
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", "secret", "-f", key], check=True)

    assert f"passphrase: {key}" in reply(over_ssh(sshd)).message
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    assert reply(over_ssh(sshd)) == Reply()


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_certificate_file(start_sshd, over_ssh, tmp_path, kind):
    authority, key, other = (make_key(tmp_path / name, kind) for name in ("authority", "user", "other"))
    sshd = start_sshd(config=f"TrustedUserCAKeys {authority}.pub")
    for signed in key, other:
        subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "id", "-n", sshd.user, signed], check=True)
    sshd.ssh_config.write_text(f'CertificateFile {other}-cert.pub\nHost *\nCertificateFile "~/signed %r"\n')
    (tmp_path / "user-cert.pub").rename(tmp_path / "late")

    assert f"{tmp_path}/signed {sshd.user}" in reply(over_ssh(sshd, key=key)).message
    (tmp_path / "late").rename(tmp_path / f"signed {sshd.user}")
    assert reply(over_ssh(sshd, key=key)) == Reply()


def test_default_key_file(start_sshd, over_ssh, tmp_path):
    (tmp_path / ".ssh").mkdir()
    sshd = start_sshd(key=make_key(tmp_path / ".ssh/id_rsa", "rsa"))
    assert reply(over_ssh(sshd, key=None)) == Reply()


def test_unknown_host_key_is_refused_unless_accepted_and_then_appended(sshd, over_ssh):
    entry = sshd.known_hosts.read_text()
    before = "# a comment\n@cert-authority * ssh-ed25519 AAAA\n|1|garbled x y\nno final newline"
    sshd.known_hosts.write_text(before)
    assert reply(over_ssh(sshd)).cause == "ssh-host-key"
    assert sshd.logins() == 0
    assert reply(over_ssh(sshd, accept_new_host_keys=True)) == Reply()
    assert sshd.known_hosts.read_text() == f"{before}\n{entry}"


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
def test_changed_host_key_is_always_refused(sshd, over_ssh, tmp_path, kind):
    entry = f"[{sshd.addresses[0]}]:{sshd.port} {public_key(make_key(tmp_path / 'old', kind))}\n"
    sshd.known_hosts.write_text(entry)
    lost = reply(over_ssh(sshd, accept_new_host_keys=True))
    assert (lost.cause, sshd.known_hosts.read_text(), sshd.logins()) == ("ssh-host-key", entry, 0)
    assert "has changed" in lost.message


def test_hashed_wildcard_and_revoked_entries(sshd, over_ssh):
    subprocess.run(["ssh-keygen", "-H", "-f", sshd.known_hosts], check=True, capture_output=True)
    assert reply(over_ssh(sshd)) == Reply()
    key = public_key(sshd.host_key)
    sshd.known_hosts.write_text(f"[127.0.1.?]:* {key}\n")
    assert reply(over_ssh(sshd)) == Reply()
    sshd.known_hosts.write_text(f"*,![127.0.1.1]:* {key}\n")
    assert "is not in" in reply(over_ssh(sshd)).message
    sshd.known_hosts.write_text(f"* {key}\n@revoked * {key}\n")
    assert "revoked" in reply(over_ssh(sshd)).message


def test_server_is_asked_for_the_kind_of_key_that_is_known(start_sshd, over_ssh, tmp_path):
    second_key = make_key(tmp_path / "second", "ecdsa")
    sshd = start_sshd(config=f"HostKey {second_key}")
    sshd.known_hosts.write_text(f"* {public_key(second_key)}\n")
    assert reply(over_ssh(sshd)) == Reply()


def test_python_missing_until_path_names_it(start_sshd, connect, tmp_path):
    (tmp_path / "sh").symlink_to("/bin/sh")
    usual_path = start_sshd().env["PATH"].split(":")
    sshd = start_sshd(env={"PATH": tmp_path})
    assert causes(connect(sshd.targets, SshTransport(sshd.options())), sshd.targets) == {"python-missing"}
    assert reply(connect(sshd.targets, SshTransport(sshd.options()), path=usual_path)) == Reply()


def test_broken_python_is_quoted(start_sshd, over_ssh, tmp_path):
    write_script(tmp_path / "python3", "echo no version is set >&2; exit 1")
    lost = reply(over_ssh(start_sshd(path=[tmp_path])))
    assert lost.cause == "python-missing"
    assert "(no version is set)" in lost.message


def test_dead_nodes_cost_one_time_limit_and_log_nothing(sshd, connect, stack, caplog):
    mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    dead = [
        Target("refuses", "127.0.0.1", port=free_port()),
        Target("mute", "127.0.0.1", port=mute.getsockname()[1]),
    ]
    cluster = connect([*dead, *sshd.targets], SshTransport(sshd.options(connect_timeout_s=1.5)))
    replies = cluster.exchange(dict.fromkeys(["refuses", "mute", "node1"], Batch()))
    assert replies["node1"] == Reply()
    assert "Connection refused" in replies["refuses"].message
    assert "within 1.5 s" in replies["mute"].message
    assert caplog.records == []


def test_paramiko_still_takes_its_limit_on_the_handshake_from_the_attribute_that_we_set(stack):
    """It is not documented. If it were renamed, no `connect_timeout_s` above its 15 s would hold."""
    ours, theirs = map(stack.enter_context, socket.socketpair())
    theirs.sendall(b"SSH-2.0-says_no_more\r\n")
    transport = stack.enter_context(paramiko.Transport(ours))
    transport.handshake_timeout = 0.2
    with pytest.raises(EOFError):
        transport.start_client(timeout=10)
