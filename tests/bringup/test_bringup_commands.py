import pytest
from typer.testing import CliRunner

from railcheck.cli.app import app
from railcheck.simulator.cluster import SimulatedCluster


@pytest.fixture
def railcheck(make_inventory, tmp_path, monkeypatch):
    """Runs beside `truth.yaml`, and fails the test if anything real would be connected to."""
    make_inventory()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("railcheck.measure.connect._real_cluster", lambda *_: pytest.fail("connected"))
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["discover", "gpu[1-2]", "-o", "truth.yaml"], "truth.yaml exists"),
        (["discover", "gpu[1-2]", "-o", "nowhere/site.yaml"], "nowhere is not a folder"),
        (["discover", "gpu[1-2]", "-o", ".", "--force"], "is a folder"),
        (["discover", "gpu[2-1]"], "discover: 'gpu[2-1]' counts down"),
        (["discover", ""], "names no node"),
        (["discover", "gpu 1"], "cannot be a name"),
        (["discover", "gpu1", "--user=-x"], "ssh.user: '-x' has a space or starts with a dash"),
        (["discover"], "name the nodes"),
        (["discover", "gpu[1-2]", "--transport=local"], "reaches only this machine"),
        (["discover", "gpu[2-1]", "--transport=local"], "counts down"),
        (["discover", "--transport=local", "--user=ops"], "(user) apply only to --transport ssh"),
        (["discover", "gpu1", "--transport=simulator"], "Give ssh, local, kubernetes, or a command"),
        (["discover", "gpu1", "--transport="], "Give ssh, local, kubernetes, or a command"),
        (["discover", "gpu1", "--transport=ssh 'x {name}"], "unclosed quote"),
        (["discover", "gpu[1-2]", "--transport=docker exec -i box"], "Add {name}"),
        (["setup", "absent.yaml"], "cannot read the inventory"),
        (["setup", "truth.yaml", "--apply"], "no terminal"),
        (["setup", "truth.yaml", "--yes"], "Add --apply"),
        (["setup", "truth.yaml", "--nodes=gpu09"], "the inventory has no gpu09"),
        (["setup", "truth.yaml", "--fault=port-down@gpu01"], "add --simulate"),
        (["setup", "truth.yaml", "--simulate", "--fault=gremlins@gpu01"], "gremlins"),
    ],
)
def test_bad_input_is_refused_before_connecting(railcheck, arguments, message):
    result = railcheck(*arguments)
    assert result.exit_code == 4
    assert message in result.output


def test_a_cabling_plan_is_not_overwritten_either(railcheck, tmp_path):
    (tmp_path / "site-cabling.csv").write_text("the installer's")
    result = railcheck("discover", "gpu[1-2]")
    assert result.exit_code == 4
    assert "site-cabling.csv exists" in result.output


def test_force_overwrites(railcheck, make_inventory, tmp_path, monkeypatch):
    cluster = SimulatedCluster(make_inventory())
    monkeypatch.setattr("railcheck.measure.connect._real_cluster", lambda *_: cluster)
    (tmp_path / "site.yaml").write_text("old")
    assert railcheck("discover", "gpu[01-03]", "--force", "--accept-new-host-keys").exit_code == 0
    assert "ssh: {accept_new_host_keys: true}" in (tmp_path / "site.yaml").read_text()


def test_a_rehearsal_is_marked_and_recorded(railcheck, tmp_path):
    fault = "--fault=mtu-mismatch-hosts@gpu02"
    result = railcheck("setup", "truth.yaml", "--simulate", fault, "--apply", "--yes")
    assert result.exit_code == 0
    assert result.output.startswith("SIMULATED")
    assert '"simulated": true' in next(tmp_path.glob("reports/*-test-setup.json")).read_text()
