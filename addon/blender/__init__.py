"""Thin wrappers over Blender's data: version differences, F-curves, users and transactions."""
