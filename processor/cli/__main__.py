"""`python -m processor.cli` is `saga`."""

from processor.cli import main

main(prog_name="saga")
