"""Checks, metrics and the baseline gate. Standard library only."""
