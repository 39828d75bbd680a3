"""The first import of torch in a kernel or a command."""

import atexit
import gc
import importlib
import os
from threading import RLock

from d2lnotes.runtime.limits import get_cpu_quota


def import_torch(*other_module_names: str) -> None:
    """Import torch and `other_module_names` quickly, and limit threads to the CPU quota."""
    cpu_quota = get_cpu_quota()
    if cpu_quota:
        # NumPy and scikit-learn read this variable at import, so it is set before the imports.
        os.environ.setdefault("OMP_NUM_THREADS", str(min(cpu_quota, os.cpu_count() or 1)))
    # These imports create a million long-lived objects. Scanning them for garbage takes seconds.
    gc.disable()
    try:
        import torch
        import torchvision  # noqa: F401
        from tqdm import tqdm

        for module_name in other_module_names:
            importlib.import_module(module_name)
    finally:
        gc.enable()
    if not gc.get_freeze_count():  # a second freeze would keep the student's garbage forever
        gc.freeze()
        atexit.register(gc.unfreeze)  # otherwise compiled libraries report leaks at exit
    if cpu_quota:
        torch.set_num_threads(min(cpu_quota, torch.get_num_threads()))
    # tqdm's default lock starts a resource-tracker process, which delays every kernel restart.
    tqdm.set_lock(RLock())
