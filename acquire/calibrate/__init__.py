"""Correcting a whole robot's model from logs of all its joints."""
