"""The package behind the d2lnotes chapters.

Read `ops`, `transforms`, `metrics`, `models`, `datasets` and `training` first: they contain the
algorithms. `viz`, `lessons` and `exercises` draw the figures and check the answers. `runtime`,
`jupyter`, `export` and `cli` set up, open, run and export the notebooks.
"""

__version__ = "0.2.0"
