"""`python -m goodshape`."""

from goodshape.cli import main

main()
