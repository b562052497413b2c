"""Whole jobs: tracks in, results out."""
