"""Gathering evidence: requests, rounds, retests, launchers and the store."""
