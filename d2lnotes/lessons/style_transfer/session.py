"""The images that a student has uploaded, selected and generated, kept until the kernel ends."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from torch import Tensor
from traitlets import HasTraits, Instance

from d2lnotes.datasets import read_image
from d2lnotes.training import History
from d2lnotes.training.recipes.coarse_to_fine import resize_image
from d2lnotes.viz import UploadedImage

DEFAULT_OUTPUT_SIZE = 512  # pixels on the longer side
OUTPUT_SIZES = (DEFAULT_OUTPUT_SIZE, 1024)


@dataclass(frozen=True)
class ImageFile:
    """The `name` and original `content` of an image file. Equality depends on `content` only."""

    name: str = field(compare=False)
    content: bytes = field(repr=False)

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        """Read the file at `path`."""
        return cls(Path(path).name, Path(path).expanduser().read_bytes())

    def read_image(self, max_size: int) -> Tensor:
        """Decode the file as (3, H, W) in [0, 1], with a longer side of at most `max_size`."""
        return read_image(UploadedImage(self.name, self.content), max_size)

    @cached_property
    def thumbnail(self) -> Tensor:
        """The image, with a longer side of at most `DEFAULT_OUTPUT_SIZE` pixels."""
        return self.read_image(DEFAULT_OUTPUT_SIZE)

    def compute_output_size(self, longer_side: int) -> tuple[int, int]:
        """Return the (height, width) of the image, scaled up or down to `longer_side` pixels."""
        size = self.thumbnail.shape[1:]
        height, width = (max(1, round(length * longer_side / max(size))) for length in size)
        return height, width

    def read_resized(self, longer_side: int) -> Tensor:
        """Decode the file as (3, H, W) in [0, 1], scaled up or down to `longer_side` pixels."""
        output_size = self.compute_output_size(longer_side)
        return resize_image(self.read_image(longer_side), output_size).clamp(0, 1)


@dataclass(frozen=True)
class Selection:
    """The inputs of one stylization. `size` is the longer side of its result, in pixels."""

    content: ImageFile
    style: ImageFile
    size: int


@dataclass(frozen=True, eq=False)
class Result:
    """The (3, H, W) `image` that was generated for `selection`."""

    selection: Selection
    image: Tensor
    num_completed_steps: int
    num_steps: int

    @property
    def is_complete(self) -> bool:
        """Whether all `num_steps` steps ran."""
        return self.num_completed_steps == self.num_steps


class Session(HasTraits):
    """The uploads, the current `selection`, and the result of every selection that was run.

    Attributes:
        uploads: the uploaded files, keyed by "content" and "style".
        chapter_selection: the inputs of the chapter's own generated image.
        seconds_per_pixel: the time of one step of that run for each pixel; None without a step.
    """

    selection = Instance(Selection)
    latest_result = Instance(Result)

    def __init__(self) -> None:
        super().__init__()
        self.uploads: dict[str, list[ImageFile]] = {"content": [], "style": []}
        self.results: dict[Selection, Result] = {}
        self.chapter_selection: Selection
        self.seconds_per_pixel: float | None = None
        self._default_selection: Selection | None = None

    @property
    def is_chapter_result_selected(self) -> bool:
        """Whether the chapter's own run has completed an image for `selection`."""
        return self.selection == self.chapter_selection and self.results[self.selection].is_complete

    def record_chapter_run(
        self, content_path: str | Path, style_path: str | Path, image: Tensor, history: History
    ) -> None:
        """Store the (3, H, W) `image` generated from the two paths, and the speed of `history`."""
        content, style = ImageFile.from_path(content_path), ImageFile.from_path(style_path)
        self.chapter_selection = Selection(content, style, max(image.shape[1:]))
        num_steps = len(history.losses)
        self.add_result(Result(self.chapter_selection, image, num_steps, history.num_steps))
        if num_steps > 0:
            self.seconds_per_pixel = history.seconds / num_steps / image[0].numel()

    def add_result(self, result: Result) -> None:
        """Store `result`, unless it was stopped and its selection has a result with more steps."""
        previous_result = self.results.get(result.selection, result)
        if result.is_complete or result.num_completed_steps >= previous_result.num_completed_steps:
            self.results[result.selection] = result
        self.latest_result = self.results[result.selection]

    def add_upload(self, role: str, file: ImageFile) -> None:
        """Keep `file` as an image for `role`, which is "content" or "style", and select it."""
        if file not in self.uploads[role]:
            self.uploads[role].append(file)
        size = self.selection.size if self.selection.size in OUTPUT_SIZES else DEFAULT_OUTPUT_SIZE
        self.selection = replace(self.selection, size=size, **{role: file})

    def apply_defaults(self, defaults: Selection) -> None:
        """Select each image of `defaults` that differs from the previous call's.

        A new default size applies only if both selected images are the default ones.
        """
        previous_defaults, self._default_selection = self._default_selection, defaults
        if previous_defaults is None:
            self.selection = defaults
        elif previous_defaults != defaults:
            selection = self.selection
            if defaults.content != previous_defaults.content:
                selection = replace(selection, content=defaults.content)
            if defaults.style != previous_defaults.style:
                selection = replace(selection, style=defaults.style)
            has_default_images = replace(selection, size=defaults.size) == defaults
            self.selection = defaults if has_default_images else selection


@cache
def get_session() -> Session:
    """Return this kernel's only session, which rerunning a cell does not reset."""
    return Session()
