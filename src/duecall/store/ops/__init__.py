"""What the writer can do to a project, one kind of change a module."""
