"""Holds the scores against the baseline."""
