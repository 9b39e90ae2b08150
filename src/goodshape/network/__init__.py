"""The architecture and its compiled kernels."""
