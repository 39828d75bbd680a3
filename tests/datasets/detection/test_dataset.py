"""DetectionDataset, with DataLoader, transforms.v2 and torchvision's detectors."""

import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.transforms import v2

from d2lnotes.datasets import (
    DetectionDataset,
    collate_detection,
    preload_detection,
    read_image,
)
from tests.helpers.detection_files import (
    BOX,
    IMAGE,
    POLYGON,
    VOC_CAT,
    expand_template,
    make_coco,
    write_files,
)

ISCROWD_OBJECT = {
    "bbox": [48, 20, 16, 12],
    "iscrowd": 1,
    "segmentation": [[48, 20, 64, 20, 64, 32, 48, 32]],
}


@pytest.fixture
def coco_root(tmp_path):
    """Write three COCO splits in `tmp_path`, each with an annotated image and an empty one."""
    coco_labels = make_coco({"a.png": [ISCROWD_OBJECT, {"segmentation": POLYGON}], "b.png": []})
    template = {"*/a.png": IMAGE, "*/b.png": IMAGE, "*/labels.json": coco_labels}
    return write_files(tmp_path, expand_template(template, ("train", "val", "test")))


def test_item_is_an_image_and_a_target_of_tv_tensors(tmp_path):
    write_files(tmp_path, expand_template({"*/a.png": IMAGE, "*/a.xml": VOC_CAT}))
    dataset = DetectionDataset(tmp_path)
    image, target = dataset[0]
    assert isinstance(image, tv_tensors.Image) and image.shape == (3, 32, 64) and image.max() == 1
    assert target.keys() == {"boxes", "labels"} and dataset.class_names == ["cat"]
    assert target["boxes"].tolist() == [BOX] and target["boxes"].canvas_size == (32, 64)
    target["boxes"].zero_()
    assert dataset[0][1]["boxes"].tolist() == [BOX]


@pytest.mark.parametrize(
    ("split", "expected_iscrowd"),
    [("train", [False]), ("trainval", [False]), ("val", [True, False]), ("test", [True, False])],
)
def test_crowds_are_only_in_held_out_targets(coco_root, split, expected_iscrowd):
    _, target = DetectionDataset(coco_root).with_split(split)[0]
    assert target["iscrowd"].tolist() == expected_iscrowd and "difficult" not in target
    assert {len(values) for values in target.values()} == {len(expected_iscrowd)}


def test_preloaded_crowds_are_only_in_test_targets(coco_root):
    train, test, _ = preload_detection(coco_root, 32)
    assert not any(target["iscrowd"].any() for _, target in train)
    assert test[0][1]["iscrowd"].tolist() == [True, False] and not test[0][1]["difficult"].any()


def test_flip_moves_boxes_and_masks_with_the_image(coco_root):
    image, target = DetectionDataset(coco_root, "train", v2.RandomHorizontalFlip(p=1))[0]
    assert target["boxes"].tolist() == [[40, 4, 56, 12]]
    assert torch.equal(target["masks"][0], image[0] > 0.5)


def test_random_crop_and_sanitize_keep_the_target_consistent(coco_root):
    transforms = v2.Compose([v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes(), v2.Resize((24, 24))])
    dataset = DetectionDataset(coco_root, "test", transforms)
    torch.manual_seed(0)
    iscrowd_combinations = set()
    for _ in range(30):
        image, target = dataset[0]
        assert len({len(values) for values in target.values()}) == 1
        is_white = [image[0][mask].mean() > 0.5 for mask in target["masks"]]
        assert is_white == (~target["iscrowd"]).tolist()
        iscrowd_combinations.add(tuple(target["iscrowd"].tolist()))
    assert iscrowd_combinations == {(True,), (False,), (True, False)}
    assert dataset[1][1]["masks"].shape == (0, 24, 24)


def test_transform_that_filters_boxes_but_not_flags_is_an_error(coco_root):
    transforms = v2.RandomApply([v2.SanitizeBoundingBoxes(min_size=10)], p=1)
    with pytest.raises(ValueError, match=r"1 boxes but 2 values in target\['iscrowd'\]"):
        DetectionDataset(coco_root, "test", transforms)[0]


@pytest.mark.parametrize("num_workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_data_loader_yields_lists(coco_root, num_workers):
    dataset = DetectionDataset(coco_root, transforms=v2.RandomHorizontalFlip(p=1))
    loader = DataLoader(
        dataset, batch_size=4, num_workers=num_workers, collate_fn=collate_detection
    )
    ((images, targets),) = loader
    assert len(images) == 4 and [len(target["boxes"]) for target in targets] == [1, 0, 1, 0]
    assert targets[0]["boxes"].tolist() == [[40, 4, 56, 12]]
    assert targets[0]["boxes"].canvas_size == (32, 64)


def test_batch_trains_a_torchvision_detector(coco_root):
    backbone = torch.nn.Conv2d(3, 4, kernel_size=8, stride=8)
    backbone.out_channels = 4
    anchor_generator = AnchorGenerator(sizes=((16,),), aspect_ratios=((1.0,),))
    model = MaskRCNN(backbone, 2, min_size=48, max_size=96, rpn_anchor_generator=anchor_generator)
    images, targets = collate_detection(list(DetectionDataset(coco_root, "train")))
    for target in targets:
        target["labels"] += 1  # torchvision reserves 0 for the background
    losses = model(images, targets)
    assert all(loss.isfinite() for loss in losses.values()) and losses["loss_mask"] > 0


def test_boxes_are_scaled_when_decoding_downscales_the_image(tmp_path, monkeypatch):
    write_files(tmp_path, expand_template({"*/a.png": IMAGE, "*/a.xml": VOC_CAT}))
    monkeypatch.setattr(
        "d2lnotes.datasets.detection.dataset.read_image", lambda path: read_image(path, 32)
    )
    image, target = DetectionDataset(tmp_path)[0]
    assert image.shape == (3, 16, 32) and target["boxes"].tolist() == [[4, 2, 12, 6]]
