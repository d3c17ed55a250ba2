"""Drawing: the style that every figure shares, its parts, and the pictures of a trace."""
