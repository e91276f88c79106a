import shutil

from support.lean_run import lean_run
from support.rehearsal import write_inventory
from support.runs import command
from support.shared import CHECKOUT


def weeks(folder, *faults_by_week, inventory=None):
    inventory = inventory or write_inventory(folder, 6, gpus=False)
    for week, faults in enumerate(faults_by_week):
        arguments = ["-m", "rdma", f"--sim-seed={week}", *(f"--fault={each}" for each in faults.split())]
        lean_run(inventory, folder / f"week{week}", arguments)
    return [folder / f"week{week}" for week in range(len(faults_by_week))]


def slowed(factor):
    return f"hca-slow@gpu04/mlx5_1:factor={factor}"


def test_a_part_that_slides_toward_its_limit_comes_first_with_what_changed_on_it(tmp_path):
    new_firmware = "version-mismatch@gpu04/mlx5_1:of=firmware"
    runs = weeks(
        tmp_path, "", slowed(0.98), f"{slowed(0.96)} {new_firmware}", f"{slowed(0.94)} {new_firmware}"
    )
    done = command("compare", *reversed(runs), "--html=trends.html", cwd=tmp_path)
    assert done.returncode == 1, done.stdout
    first_part = next(line for line in done.stdout.splitlines() if "mlx5_" in line)
    assert "gpu04 mlx5_1" in first_part
    assert "firmware" in (tmp_path / "trends.html").read_text()


def test_noise_is_no_slide(tmp_path):
    assert command("compare", *weeks(tmp_path, "", "", "", ""), cwd=tmp_path).returncode == 0


def test_a_counter_that_rises_is_shown(tmp_path):
    runs = weeks(tmp_path, "", "", "link-flap@gpu02/mlx5_0:factor=1")
    assert "link_downed" in command("compare", *runs, cwd=tmp_path).stdout


def test_a_run_of_the_first_release_takes_part(tmp_path):
    released = shutil.copytree(CHECKOUT / "tests/formats/1", tmp_path / "released")
    shutil.unpack_archive(released / "run.zip", tmp_path / "old")
    runs = weeks(tmp_path, "", "", inventory=released / "inventory.yaml")
    done = command("compare", tmp_path / "old", *runs, "--html=trends.html", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "other settings" not in done.stdout
    assert "old" in (tmp_path / "trends.html").read_text()
