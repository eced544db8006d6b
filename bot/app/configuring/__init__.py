"""`reqbot configure`, with questions and without."""
