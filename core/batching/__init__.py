"""Lays many tracks end to end, so that NumPy's cost per call is paid once for all of them."""
