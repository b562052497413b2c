"""Interpolates corrected keys at the times of a bake."""
