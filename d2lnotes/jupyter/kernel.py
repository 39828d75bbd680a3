"""An IPython kernel that ignores the configuration of the system and of the user.

Colab's system-wide configuration, for example, names a kernel class that only its own Python has.
"""

from typing import Any

from ipykernel.kernelapp import IPKernelApp


class IsolatedKernelApp(IPKernelApp):
    """A kernel application with IPython's default settings."""

    def load_config_file(self, *args: Any, **kwargs: Any) -> None:
        """Skip every ipython_config and ipython_kernel_config file."""

    def init_code(self) -> None:
        """Skip the startup directories and PYTHONSTARTUP."""


if __name__ == "__main__":
    IsolatedKernelApp.launch_instance()
