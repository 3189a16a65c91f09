"""The JSON of the API as types, shared by the server, its OpenAPI document and the client."""
