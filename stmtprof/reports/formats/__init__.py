"""One module per format. Its `render` takes a `Report` and yields pieces of text."""
