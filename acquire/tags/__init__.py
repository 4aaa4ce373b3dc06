"""The camera against the encoder."""
