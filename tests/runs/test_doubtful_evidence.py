"""Good figures are no pass where the evidence around them shows that they prove nothing."""

from support.altered_runs import alter, drop_last
from support.rehearsal import write_inventory
from support.runs import run

NCCL = {"bin_dir": "/opt/nccl-tests/build", "osu_bw": "/opt/osu/osu_bw"}
SELECTION = (
    "test_all_gather or test_reduce_scatter or test_mpi_ or (test_error_counters and mlx5_0)"
    " or (test_no_new_xids and not nccl and not burn and gpu01) or (test_soak and gpu01-gpu02-mlx5_0)"
)
OBJECTIONS = {
    "test_all_gather[cluster]": ("not_checked", "nccl-tests ran broadcast instead"),
    "test_reduce_scatter[cluster]": ("not_checked", "nccl-tests did not check its values"),
    "test_mpi_host[gpu01-gpu02]": ("not_checked", "osu_bw used another size or kind of buffer"),
    "test_mpi_gpu[gpu01-gpu02]": ("not_checked", "osu_bw used another size or kind of buffer"),
    "test_error_counters[gpu01-mlx5_0]": (
        "not_checked",
        "the counter packet_seq_err was reset during the run",
    ),
    "test_no_new_xids[gpu01]": ("not_checked", "the kernel log wrapped during the run"),
    "test_error_counters[gpu02-mlx5_0]": ("failed", "the node rebooted during the run"),
    "test_soak[gpu01-gpu02-mlx5_0]": ("not_checked", "the run ended during the soak"),
}


def test_each_doubt_takes_a_pass_away(tmp_path):
    inventory = write_inventory(tmp_path, nodes=2, expect={"gpus": 2}, nccl=NCCL)
    sound = run(inventory, "--soak=4m", "-k", SELECTION)
    assert set(sound.outcomes.values()) == {"passed"}
    alter(sound, "*-all_gather.json", "starting: all_gather_perf", "starting: broadcast_perf")
    alter(sound, "*-reduce_scatter.json", r"(\.\d\d) {7}0\b", r"\1     N/A")
    alter(sound, "*-mpi_host.json", r"\\n4194304 ", r"\\n1048576 ")
    alter(sound, "*-mpi_gpu.json", r"DEVICE \(D\)", "HOST (H)")
    alter(sound, "*-before/gpu01.json", r'(mlx5_0/ports/1/hw_counters/packet_seq_err": ")0', r"\g<1>7")
    alter(sound, "*-after/gpu01.json", r'"\[ *0\.0+\] Linux version .*"', r'"[99999999.000000] eth0: up\\n"')
    alter(sound, "*-after/gpu02.json", r'(boot_id": ")\w{8}', r"\g<1>00000000")
    drop_last(sound, "*-soak.json")
    said = {
        check["id"].partition("::")[2]: (check["outcome"], check["message"].partition(";")[0])
        for check in run(inventory, f"--rejudge={sound.folder}").checks()
    }
    assert said == OBJECTIONS
