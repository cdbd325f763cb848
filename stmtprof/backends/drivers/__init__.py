"""GDB and LLDB themselves: how each is started and spoken to."""
