"""`python -m devtools` is `dev`."""

from .cli import main

main(prog_name="dev")
