import pytest
import typer
from report import samples
from typer.testing import CliRunner

from railcheck.cli.compare import compare


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Compares a healthy run in `old` with the given results, or bytes, in `new`."""
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(compare)

    def command(new, *arguments):
        for name, run in (("old", samples.run()), ("new", new)):
            (tmp_path / name).mkdir()
            if run is not None:
                data = run if isinstance(run, bytes) else run.model_dump_json().encode()
                (tmp_path / name / "results.json").write_bytes(data)
        return CliRunner().invoke(app, ["old/results.json", "new", *arguments], catch_exceptions=False)

    return command


def test_no_regression_exits_0_and_leaves_a_page(command, tmp_path):
    result = command(samples.run(seed=1).model_copy(update={"simulated": True}))
    assert result.exit_code == 0
    assert "One run is simulated and the other is not" in result.output
    assert "No regression" in (tmp_path / "compare-old-new.html").read_text("utf-8")


def test_a_regression_exits_1_and_stands_beside_what_changed(command, tmp_path):
    new = samples.downtrained()
    samples.part_of(new, samples.BAD_PORT).firmware = "28.41.1000"
    result = command(new, "--html", "pages/after.html")
    assert result.exit_code == 1
    assert "gpu03 mlx5_4: write bandwidth" in result.output
    assert "%</b></td><td>HCA firmware</td>" in (tmp_path / "pages/after.html").read_text("utf-8")


@pytest.mark.parametrize("path", ["new/results.json", "old/index.html", "new/../old/evidence/page.html"])
def test_the_page_never_replaces_a_file_of_a_run(command, tmp_path, path):
    result = command(samples.run(), "--html", path)
    assert (result.exit_code, "belongs to a run" in result.output) == (4, True)
    assert [file.read_bytes()[:1] for file in tmp_path.rglob("*.*")] == [b"{", b"{"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "new/results.json does not exist"),
        (b'{"format": 1, "clus', "is not whole JSON"),
        (b"\xff\xfe\x00", "is not whole JSON"),
        (b"[]", "is not a railcheck results file"),
        (b'{"format": 1}', "is damaged at railcheck: Field required"),
        (b'{"format": 2}', "has format 2, and this railcheck reads format 1"),
    ],
)
def test_an_unusable_run_exits_4_and_says_why(command, content, words):
    result = command(content)
    assert (result.exit_code, words in result.output) == (4, True)


def test_unlike_settings_exit_4(command):
    result = command(samples.run().model_copy(update={"settings": {}}))
    assert (result.exit_code, "size_bytes was 65536 and is unset" in result.output) == (4, True)


def test_text_from_nodes_stays_text(command, tmp_path):
    output = command(samples.hostile(), "--html", "page.html").output
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;img" in page
    assert "<img" not in page
    assert "\x1b[2J" not in output + page
