"""What the live view shows, as text. Putting that on a terminal is the business of `cli.live`."""
