"""Segmentation datasets: pairing images with masks, and mapping mask values to classes."""
