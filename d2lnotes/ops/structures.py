"""The formats of predictions and targets that models, datasets and metrics exchange."""

from torch import Tensor

# A detector's output for one image: "boxes" (M, 4) in pixels, "labels" (M,) from 0, "scores" (M,),
# and for instance segmentation "masks" (M, 1, H, W) probabilities.
type Prediction = dict[str, Tensor]

# The ground truth of one image: "boxes" (M, 4) in pixels and "labels" (M,) from 0. Optional boolean
# entries are "difficult" (M,), "iscrowd" (M,) and "masks" (M, H, W).
type Target = dict[str, Tensor]

IGNORE_INDEX = 255  # the label of a pixel that segmentation losses and metrics exclude
