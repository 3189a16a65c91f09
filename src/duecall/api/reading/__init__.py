"""Turning what a caller sent into checked values."""
