"""Rounds of motion and analysis: plan, check, hash, play, look, and plan again."""
