"""Scripts for authors. Run them from the repository's root, as `python -m tools.NAME`."""
