"""A self-hosted scheduler for HTTP requests."""
