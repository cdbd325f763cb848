"""From tables to text, one module per format."""

# Each is a module of `formats` with a function `render`. Reading the names here does not import pandas.
FORMATS = ("table", "csv", "json", "markdown", "html", "lcov", "cobertura", "callgrind", "folded")
