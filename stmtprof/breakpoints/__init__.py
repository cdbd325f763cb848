"""From a binary, its debug info and its sources to a plan. Pure: no process, no debugger."""
