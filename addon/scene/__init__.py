"""Reads the scene into plain data: the selection, rotation tracks and NLA stacks."""
