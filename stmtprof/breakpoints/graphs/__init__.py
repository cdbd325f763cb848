"""The basic blocks of a body, and the edges between them."""
