"""Everything that a run writes for people and programs."""
