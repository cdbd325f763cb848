"""One module per view. docs/tables.md describes their columns."""
