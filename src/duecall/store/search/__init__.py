"""Finding the rows that a list or a sweep asks for."""
