"""What analysis reads: a `Log`, and a reader for each format."""
