"""Time by sampling: who is interrupted how, and whose time it is."""
