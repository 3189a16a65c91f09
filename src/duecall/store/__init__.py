"""Everything that touches the database. SQL lives here alone."""
