"""Measures sampled motion, for reports and drawing. Nothing here feeds back into a bake."""
