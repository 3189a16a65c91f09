"""The methods of both clients, by subject."""
