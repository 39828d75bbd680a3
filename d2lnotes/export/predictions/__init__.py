"""The output of `d2lnotes predict`: annotated images, and predictions in standard formats."""
