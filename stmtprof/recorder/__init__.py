"""Runs a plan on a debugger, with an engine and a clock, and makes a profile."""
