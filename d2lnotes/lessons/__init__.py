"""One package for each chapter, with its figures (`show_*`) and explorers (`explore_*`)."""
