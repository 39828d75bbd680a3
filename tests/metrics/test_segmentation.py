import pytest
import torch
from sklearn.metrics import jaccard_score

from d2lnotes import metrics


def test_iou_matches_sklearn():
    y_true, y_pred = torch.randint(4, (2, 500), generator=torch.Generator().manual_seed(0))
    matrix = metrics.confusion_matrix(y_true, y_pred, 4)
    expected = jaccard_score(y_true, y_pred, average=None)
    assert metrics.per_class_iou(matrix).tolist() == pytest.approx(expected)
    assert metrics.mean_iou(matrix) == pytest.approx(expected.mean())


def test_ignored_pixels_and_absent_classes_do_not_change_iou():
    masks = (torch.arange(256) % 3).view(1, 16, 16)
    masks[:, :8] = metrics.IGNORE_INDEX
    predicted_masks = masks.masked_fill(masks == metrics.IGNORE_INDEX, 3)
    matrix = metrics.confusion_matrix(masks, predicted_masks, 4)
    iou = metrics.per_class_iou(matrix)
    assert iou[:3].tolist() == [1, 1, 1] and iou[3].isnan()
    assert metrics.mean_iou(matrix) == 1
