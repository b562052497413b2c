"""Finds flips and wraps, in a track or in an NLA blend, and corrects them in the keys."""
