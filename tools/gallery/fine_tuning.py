"""Sample arguments for the explorers of chapter 05."""

from torch import nn
from torchvision.models import resnet18

from d2lnotes.datasets.scenes import make_classification_scenes
from d2lnotes.lessons import fine_tuning
from d2lnotes.models.backbones import split_resnet
from tools.gallery import ExplorerArguments
from tools.gallery.inputs import CLASS_NAMES

EXPLORER_ARGUMENTS: ExplorerArguments = {
    fine_tuning.explore_freezing: lambda: (resnet18(),),
    fine_tuning.explore_predictions: lambda: (
        nn.Sequential(*split_resnet(resnet18(num_classes=len(CLASS_NAMES)))),
        make_classification_scenes(24, "val").images,
        CLASS_NAMES,
    ),
}
