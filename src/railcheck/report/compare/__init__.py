"""The parts of a comparison between two runs. `railcheck.report.comparison` joins them."""
