"""Checks and metrics: how well one recording meets the cases."""
