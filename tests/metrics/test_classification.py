import math

import pytest
import sklearn.metrics
import torch
from hypothesis import given
from hypothesis import strategies as st

from d2lnotes import metrics


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_accuracy_and_confusion_matrix_match_sklearn(label_pairs):
    y_true, y_pred = torch.tensor(label_pairs).unbind(dim=1)
    expected_accuracy = sklearn.metrics.accuracy_score(y_true, y_pred)
    assert metrics.accuracy_score(y_true, y_pred) == pytest.approx(expected_accuracy)
    expected_matrix = sklearn.metrics.confusion_matrix(y_true, y_pred, labels=range(4))
    assert metrics.confusion_matrix(y_true, y_pred, 4).tolist() == expected_matrix.tolist()


def test_confusion_matrix_has_one_row_per_true_class():
    y_true, y_pred = torch.tensor([0, 1, 0]), torch.tensor([1, 1, 0])
    assert metrics.confusion_matrix(y_true, y_pred, 2).tolist() == [[1, 1], [0, 1]]


def test_label_255_is_a_class_if_num_classes_exceeds_it():
    labels = torch.tensor([0, 255], dtype=torch.uint8)
    assert metrics.confusion_matrix(labels, labels, 255).sum() == 1
    assert metrics.confusion_matrix(labels, labels, 256)[255, 255] == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_roc_auc_matches_sklearn_with_ties(samples):
    labels, scores = zip(*samples, (True, 2), (False, 3), strict=True)
    y_true, y_score = torch.tensor(labels), torch.tensor(scores)
    expected = sklearn.metrics.roc_auc_score(y_true, y_score)
    assert metrics.roc_auc_score(y_true, y_score) == pytest.approx(expected)
    assert metrics.roc_auc_score(y_true.long(), -y_score.float()) == pytest.approx(1 - expected)


def test_roc_auc_of_one_class_is_nan():
    assert math.isnan(metrics.roc_auc_score(torch.ones(3), torch.rand(3)))


@pytest.mark.parametrize(
    ("y_true", "y_score", "message"),
    [
        ([0.2, 0.9], [0, 1], "y_true must contain only 0 and 1"),
        ([0, 1], [0.2, math.nan], "y_score must not contain NaN"),
        ([0, 1], [[0.2], [0.9]], r"\(2,\) and \(2, 1\)"),
    ],
)
def test_roc_auc_rejects_invalid_arguments(y_true, y_score, message):
    with pytest.raises(ValueError, match=message):
        metrics.roc_auc_score(torch.tensor(y_true), torch.tensor(y_score))


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        (torch.ones(4), torch.ones(4, 3), r"\(4,\), got \(4, 3\).*argmax"),
        (torch.ones(4, 1), torch.ones(4), r"\(4, 1\), got \(4,\)"),
        (torch.ones(2), torch.tensor([1, 0.25]), "y_pred must contain integer labels, got 0.25"),
        (torch.ones(0), torch.ones(0), "must not be empty"),
    ],
)
def test_accuracy_rejects_invalid_labels(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        metrics.accuracy_score(y_true, y_pred)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ([1, 1, 1], [1, 1, 1, 1], r"\(3,\), got \(4,\)"),
        ([0, 0], [0, 2], r"y_pred must be in \[0, 1\], got labels from 0 to 2"),
        ([-1, 0], [0, 0], r"y_true must be in \[0, 1\], got labels from -1 to 0"),
    ],
)
def test_confusion_matrix_rejects_invalid_labels(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        metrics.confusion_matrix(torch.tensor(y_true), torch.tensor(y_pred), 2)
