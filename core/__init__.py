"""Rotation arithmetic in integers. It does not import bpy.

A bake goes through `curves`, `continuity`, `sampling` and `encoding`, as `pipelines.bake` shows.
"""
