"""Export of a chapter as nbgrader homework or as an HTML page."""
