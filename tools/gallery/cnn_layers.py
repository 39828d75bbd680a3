"""Sample arguments for the explorers of chapter 01."""

from d2lnotes.lessons import cnn_layers
from tools.gallery import ExplorerArguments
from tools.gallery.inputs import load_grayscale_image, load_sample_image

EXPLORER_ARGUMENTS: ExplorerArguments = {
    cnn_layers.explore_batch_norm: lambda: (),
    cnn_layers.explore_equivariance: lambda: (load_grayscale_image(),),
    cnn_layers.explore_kernel: lambda: (load_grayscale_image(),),
    cnn_layers.explore_layer_stack: lambda: (load_sample_image(),),
    cnn_layers.explore_pooling: lambda: (load_grayscale_image()[0].diff(),),
    cnn_layers.explore_sliding_window: lambda: (),
}
