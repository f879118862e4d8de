"""From what the networks found to contours that agree across slices, phases and views. Geometry only."""
