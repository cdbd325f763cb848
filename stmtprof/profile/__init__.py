"""The data of a profile, and its file."""
