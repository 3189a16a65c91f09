"""How a web worker reaches the writer and the database."""
