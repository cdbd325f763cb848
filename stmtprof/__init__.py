"""A statement profiler for compiled Fortran and C."""
