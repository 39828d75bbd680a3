"""Reference solutions, one module for each chapter. Attempt the exercises first."""
