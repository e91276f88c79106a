"""When a command that repeats takes its samples."""

_MOST_SAMPLES = 12


def sample_times(start: float, end: float, interval_s: float) -> list[float]:
    """A long span gets fewer than asked for, spread evenly, so that a soak costs no more than a burst."""
    step = max(interval_s, (end - start) / _MOST_SAMPLES, 1e-3)
    return [start + step * number for number in range(max(1, int((end - start) / step)))]
