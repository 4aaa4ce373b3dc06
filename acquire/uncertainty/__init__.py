"""Estimates with their intervals, and the bootstraps that give them."""
