"""Upgrading a student's notebooks from an earlier release, without losing their work."""

from d2lnotes.jupyter.upgrade.files import upgrade_notebooks

__all__ = ["upgrade_notebooks"]
