"""The camera as a witness of what the encoder cannot see."""
