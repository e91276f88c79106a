"""What each fault does to the model. `faults.GROUPS` lists them all."""
