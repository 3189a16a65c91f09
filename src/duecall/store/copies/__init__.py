"""Copying a whole database: backups, and moves between SQLite and PostgreSQL."""
