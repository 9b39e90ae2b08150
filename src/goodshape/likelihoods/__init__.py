"""What a network's outputs say about the targets: one distribution a file."""
