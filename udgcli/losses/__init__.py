"""The equations, as pure tensor functions. Each scales its inputs to unit length and works in float32 or better."""
