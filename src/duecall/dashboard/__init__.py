"""The dashboard: pages rendered on the server, over the same endpoints as the API."""
