"""A process on this Linux machine, which the debugger holds by ptrace."""
