"""Time by stamping every hit, for both engines."""
