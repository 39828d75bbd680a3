"""Entry point of `python -m d2lnotes`."""

from d2lnotes.cli.app import main

main()
