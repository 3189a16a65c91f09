"""Sending: from claimed attempts, through HTTP exchanges with targets, to outcomes."""
