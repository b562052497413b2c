"""GPU drawing: the step plot, and the overlays in the 3D View and the Graph Editor."""
