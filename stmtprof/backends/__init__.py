"""Debuggers and processes. Knows addresses, memory, registers and stops, but not statements."""
