"""Sample arguments for the explorers of chapter 04."""

from d2lnotes.datasets.scenes import make_scenes
from d2lnotes.lessons import augmentation
from tools.gallery import ExplorerArguments
from tools.gallery.inputs import load_sample_image

EXPLORER_ARGUMENTS: ExplorerArguments = {
    augmentation.explore_color: lambda: (load_sample_image(),),
    augmentation.explore_crop: lambda: (load_sample_image(),),
    augmentation.explore_labels: lambda: (make_scenes(1)[0],),
    augmentation.explore_strength: lambda: (load_sample_image(),),
}
