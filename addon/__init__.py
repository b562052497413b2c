"""Everything that touches Blender. Rotation arithmetic belongs in `core`."""
