from support.rehearsal import write_inventory
from support.runs import command


def plan(folder, nodes, *arguments):
    inventory = write_inventory(folder, nodes, dcgm_level=2)
    return command("plan", inventory, *arguments, cwd=folder).stdout


def test_a_plan_fits_a_few_screens_at_any_size_and_a_flag_gives_every_command(tmp_path):
    small, large = plan(tmp_path, 8), plan(tmp_path, 128)
    assert len(large.splitlines()) <= len(small.splitlines()) + 10 < 120
    assert all(word in large for word in ("dcgmi diag", "BF16", "ib_write_bw", "all_reduce_perf", "of load"))
    assert plan(tmp_path, 8, "--all").count("ib_read_bw") == 8 * 2 * 2
