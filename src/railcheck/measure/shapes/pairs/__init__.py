"""Pairs of ports."""
