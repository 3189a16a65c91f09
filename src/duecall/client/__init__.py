"""The Python client.

Each call is written once, as a generator that yields requests and is sent their replies.
`Client` and `AsyncClient` only drive those generators over their HTTP library.
"""

DEFAULT_URL = "http://127.0.0.1:8080"
