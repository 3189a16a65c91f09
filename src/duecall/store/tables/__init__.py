"""Reading and writing the tables that the writer owns, one module for each."""
