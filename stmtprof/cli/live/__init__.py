"""`--live`: a process of its own has the terminal, and the program has a pseudo-terminal in its place.

So drawing never holds the recorder up, the recorder never holds the program's output up, and the terminal is
put back even if the recorder is killed.
"""
