"""For each shape of benchmark: its rounds, how it runs, and its retests."""
