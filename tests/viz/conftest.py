"""Apply the figure style, whose font has the Chinese glyphs that these tests draw."""

from d2lnotes.viz import use_style

use_style()
