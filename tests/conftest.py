"""Shared pytest configuration."""

from hypothesis import settings

# The first call of a torch kernel is slow, and no test asserts a duration.
settings.register_profile("course", deadline=None, max_examples=150)
settings.load_profile("course")
