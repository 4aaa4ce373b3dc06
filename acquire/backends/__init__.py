"""Stepping a twin: the compiled roll-out, and MuJoCo with one joint or many."""
