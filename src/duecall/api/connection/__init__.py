"""HTTP/1.1 connections from callers."""
