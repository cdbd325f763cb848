"""The `jump` engine: plants counted copies, detaches, and reads their counters from shared memory."""
