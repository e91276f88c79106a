"""Three Soft-RoCE guests to test railcheck against. `lab/run` boots them."""
