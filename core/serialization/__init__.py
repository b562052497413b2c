"""Samples as JSON or CSV. The same input gives the same bytes; see docs/formats.md."""
