"""Sample arguments for every explorer, from bundled data and untrained heads.

Each lesson topic has a module here with an `EXPLORER_ARGUMENTS` dict. The tests exercise every
control of these explorers, and the benchmark measures their latency.
"""

import pkgutil
from collections.abc import Callable, Iterable
from importlib import import_module

from d2lnotes import lessons
from d2lnotes.viz import Explorer

# Maps an `explore_*` function to a function that returns its positional arguments.
type ExplorerArguments = dict[Callable[..., Explorer], Callable[[], tuple[object, ...]]]

LESSON_NAMES = [module.name for module in pkgutil.iter_modules(lessons.__path__)]


def load_explorer_arguments(topic: str) -> ExplorerArguments:
    """Import the gallery module of `topic`, and return its `EXPLORER_ARGUMENTS`."""
    return import_module(f"{__name__}.{topic}").EXPLORER_ARGUMENTS


def list_explorer_names(topics: Iterable[str] = LESSON_NAMES) -> list[str]:
    """Return the name of each explorer of `topics`, as in "mnist.explore_loss"."""
    return [
        f"{topic}.{explore_fn.__name__}"
        for topic in topics
        for explore_fn in load_explorer_arguments(topic)
    ]


def build_explorer(name: str) -> Explorer:
    """Build the explorer called `name`, as in "mnist.explore_loss", from its sample arguments."""
    topic, function_name = name.split(".")
    explore_fn = getattr(import_module(f"{lessons.__name__}.{topic}"), function_name)
    make_arguments = load_explorer_arguments(topic)[explore_fn]
    return explore_fn(*make_arguments())
