"""For each shape of benchmark: whom a failure points to."""
