"""Notebook setup, downloads, CPU and memory limits, and installation checks."""
