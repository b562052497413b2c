"""What differs between quaternion, Euler and axis-angle channels."""
