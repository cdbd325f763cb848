"""From tables to text, one module per format."""
