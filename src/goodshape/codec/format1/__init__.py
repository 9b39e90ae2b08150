"""What only the pixel streams of `.gsi` format 1 need. It is frozen: these must always open."""
