"""Five minutes of burn on a real GPU."""

from benchmarks.real_gpu import inventory, reports, run


def measure():
    done = run(inventory("soak"), "--soak=5m", "-k", "test_gpu_soak")
    [report] = reports(done, "gpu_soak")
    rates, hottest = [each.rate for each in report.timed], max(each.temperature_c for each in report.timed)
    result = f"{len(rates)} intervals of {min(rates)} to {max(rates)} TFLOP/s, at up to {hottest} C"
    return [("`--soak=5m`", f"{done.results['verdict']}; {result}")]
