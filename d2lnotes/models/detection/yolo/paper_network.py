"""The network of the YOLOv1 paper, which chapter 07 builds only to count its parameters."""

from torch import nn

from d2lnotes.models.detection.yolo.encoding import BOXES_PER_CELL, GRID_SIZE

# (kernel_size, out_channels, stride) of each convolution. Max pooling separates the stages.
PAPER_STAGES = [
    [(7, 64, 2)],
    [(3, 192, 1)],
    [(1, 128, 1), (3, 256, 1), (1, 256, 1), (3, 512, 1)],
    [(1, 256, 1), (3, 512, 1)] * 4 + [(1, 512, 1), (3, 1024, 1)],
    [(1, 512, 1), (3, 1024, 1)] * 2 + [(3, 1024, 1), (3, 1024, 2), (3, 1024, 1), (3, 1024, 1)],
]


def build_paper_network(num_classes: int = 20) -> nn.Sequential:
    """Build the network that maps (N, 3, 448, 448) images to (N, S, S, 5B + num_classes)."""
    conv_layers = nn.Sequential()
    in_channels = 3
    for stage_index, stage in enumerate(PAPER_STAGES):
        if stage_index > 0:
            conv_layers.append(nn.MaxPool2d(2))
        for kernel_size, out_channels, stride in stage:
            padding = kernel_size // 2
            conv_layers.append(nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding))
            conv_layers.append(nn.LeakyReLU(0.1))
            in_channels = out_channels

    outputs_per_cell = 5 * BOXES_PER_CELL + num_classes
    fc_layers = nn.Sequential(
        nn.Flatten(),
        nn.Linear(in_channels * GRID_SIZE**2, 4096),
        nn.LeakyReLU(0.1),
        nn.Dropout(0.5),
        nn.Linear(4096, GRID_SIZE**2 * outputs_per_cell),
        nn.Unflatten(1, (GRID_SIZE, GRID_SIZE, outputs_per_cell)),
    )
    return nn.Sequential(conv_layers, fc_layers)
