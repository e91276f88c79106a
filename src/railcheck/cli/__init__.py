"""The `railcheck` command."""
