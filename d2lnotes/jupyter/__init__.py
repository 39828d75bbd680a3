"""Finding, copying, upgrading, serving and executing the notebooks."""
