"""What is to be multiplied: shapes and strides, for rungs and operators alike."""
