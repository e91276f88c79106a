"""Acceptance suite for multi-node GPU clusters. PYTEST_DONT_REWRITE"""
