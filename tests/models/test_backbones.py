import pytest
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close

from d2lnotes.datasets import get_sample_image_path, read_center_crop
from d2lnotes.models.backbones import (
    BACKBONES,
    MobileNetBackbone,
    create_backbone,
    extract_features,
    load_pretrained_mobilenet,
    load_pretrained_resnet18,
    load_pretrained_vgg16,
    split_resnet,
)
from d2lnotes.models.layers import FrozenStatistics
from d2lnotes.runtime.downloads import fetch
from d2lnotes.transforms import Normalize

IMAGENET_CAT_SLICE, IMAGENET_ESPRESSO_INDEX = slice(281, 286), 967


@pytest.fixture(scope="module")
def images():
    paths = [get_sample_image_path(name) for name in ("chelsea", "coffee")]
    return torch.stack([read_center_crop(path, 224) for path in paths])


@pytest.mark.parametrize("load_model", [load_pretrained_mobilenet, load_pretrained_resnet18])
def test_pretrained_classifier_recognizes_sample_images(load_model, images):
    cat_probs, coffee_probs = load_model()(Normalize()(images)).softmax(dim=1)
    assert cat_probs[IMAGENET_CAT_SLICE].sum() > 0.8 and coffee_probs[IMAGENET_ESPRESSO_INDEX] > 0.8


def test_backbone_with_frozen_batch_norm_matches_timm(images):
    backbone = MobileNetBackbone().train()
    features = backbone(images)
    expected_c5 = load_pretrained_mobilenet().forward_features(Normalize()(images))
    assert_close(features[-1], expected_c5, atol=1e-3, rtol=0)
    assert tuple(feature_map.shape[1] for feature_map in features) == backbone.out_channels
    assert tuple(224 // feature_map.shape[2] for feature_map in features) == backbone.strides


@pytest.mark.parametrize("name", BACKBONES)
def test_backbone_has_its_declared_shapes_and_is_frozen_in_training_mode(name):
    backbone = create_backbone(name)
    batch = torch.rand(2, 3, 40, 70)
    features = backbone.train()(batch)
    expected_sizes = [(5, 9), (3, 5), (2, 3)]
    assert [feature_map.shape[2:] for feature_map in features] == expected_sizes
    assert tuple(feature_map.shape[1] for feature_map in features) == backbone.out_channels
    assert backbone.embed_images(batch).shape == (2, backbone.embedding_size)
    assert not any(feature_map.requires_grad for feature_map in features)
    assert_close(backbone.eval()(batch, num_levels=2), features[1:])


def test_create_backbone_lists_the_valid_names():
    with pytest.raises(ValueError, match="mobilenet, dinov2, resnet18, got 'vgg'"):
        create_backbone("vgg")


@pytest.mark.slow
def test_dinov2_with_resampled_patches_agrees_with_the_published_model(images):
    published_model = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True)
    published_model.load_state_dict(load_file(fetch("dinov2")))
    expected_class_tokens = published_model.eval()(Normalize()(images))
    larger_images = nn.functional.interpolate(images, 256, mode="bicubic")  # 16×16 patches again
    class_tokens = create_backbone("dinov2").embed_images(larger_images)[:, :384]
    assert (torch.cosine_similarity(class_tokens, expected_class_tokens) > 0.98).all()


def test_split_resnet_parts_compose_to_whole_model(images):
    resnet = load_pretrained_resnet18()
    early_layers, late_layers = split_resnet(resnet, split_at="layer3")
    assert_close(late_layers(early_layers(images)), resnet(Normalize()(images)))


def test_extract_features_returns_activations_after_relu():
    vgg, images = load_pretrained_vgg16(), torch.randn(1, 3, 16, 16)
    features = extract_features(vgg, images, return_layers=[0, 5])
    assert_close(features, {0: vgg[:2](images), 5: vgg[:7](images)})
    with pytest.raises(ValueError, match=r"at least 16 pixels.*\(15, 16\)"):
        extract_features(vgg, images[:, :, 1:], return_layers=[0])


def test_frozen_statistics_keeps_running_mean_but_passes_gradients():
    batch_norm = nn.BatchNorm1d(2)
    FrozenStatistics(batch_norm).train()(torch.rand(4, 2) + 1).sum().backward()
    assert batch_norm.running_mean.tolist() == [0, 0] and batch_norm.weight.grad.all()
