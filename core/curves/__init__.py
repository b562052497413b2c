"""Keyframes as integers: validation, evaluation, handles and the segments between keys."""
