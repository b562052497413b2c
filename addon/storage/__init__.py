"""Loads and saves a slot's F-curves, with its bake record and stored source."""
