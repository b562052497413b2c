"""The formulas, written once and without branches, using only the standard library.

The same lines run on Python ints and on NumPy int64 arrays. Equal results on the two prove that
nothing overflows. docs/specification.md defines the bits.
"""
