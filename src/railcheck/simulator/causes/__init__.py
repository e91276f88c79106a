"""What each fault does to the model. `table` lists them all."""
