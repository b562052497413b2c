"""Every irrational constant, as round(value * 2**30). A test derives each one in integers."""

import hashlib
import struct

PI = 3373259426
TWO_OVER_PI = 683565276
TAN_EIGHTH_PI = 444758426

# Taylor coefficients, lowest power first, with angles in quarter turns.
SINE = (1686629713, -693598668, 85569306, -5026995, 172272, -3864)  # odd powers
COSINE = (1073741824, -1324675879, 272375560, -22401992, 987048, -27060)  # even powers
ARCTANGENT = (  # odd powers
    683565276, -227855092, 136713055, -97652182, 75951697, -62142298,
    52581944, -45571018, 40209722, -35977120, 32550727,
)  # fmt: skip
HALVING = (  # 2**-x
    1073741824, -744261118, 257941248, -59597083, 10327387, -1431680,
    165394, -16377, 1419, -109, 8,
)  # fmt: skip


def compute_fingerprint() -> str:
    """Return the SHA-256 of the constants above, in that order, as little-endian int64."""
    values = (PI, TWO_OVER_PI, TAN_EIGHTH_PI, *SINE, *COSINE, *ARCTANGENT, *HALVING)
    return hashlib.sha256(struct.pack(f"<{len(values)}q", *values)).hexdigest()
