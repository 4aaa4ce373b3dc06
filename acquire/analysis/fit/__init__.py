"""Identifying the terms of a twin from training runs."""
