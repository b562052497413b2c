"""Operators, panels, menus and overlays. Draw callbacks only read cached results."""
