"""Turns samples into the channels that are written."""
