"""The command line behind `slerp-bake` and `blender -c slerp_bake`."""
