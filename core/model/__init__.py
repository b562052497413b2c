"""The plain data that goes into the core and comes out, and the units that it is measured in."""
