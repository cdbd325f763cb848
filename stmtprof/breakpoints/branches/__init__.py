"""Which branches are decisions of the source, and their outcomes."""
