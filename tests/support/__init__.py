"""Helpers for tests: the samples and their answers, compilers, gcov, and the `stmtprof` command."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
