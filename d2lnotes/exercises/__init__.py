"""Self-checking exercises: one module of test cases for each chapter, and their solutions."""

from d2lnotes.exercises.checker import Case, CheckResult, Exercise

__all__ = ["Case", "CheckResult", "Exercise"]
