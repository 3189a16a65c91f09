"""Queries that change nothing. They return the API's shapes, with credentials masked."""
