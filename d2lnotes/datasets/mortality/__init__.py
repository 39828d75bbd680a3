"""Mortality tables, real and simulated, and the windows that chapter 03 trains on."""
