"""Brings the declared ports and their software to the state that the inventory describes."""
