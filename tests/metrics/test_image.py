import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio

from d2lnotes import metrics


def test_psnr_matches_skimage_and_known_value():
    image_true, image_test = torch.rand(2, 3, 8, 8)
    expected = peak_signal_noise_ratio(image_true.numpy(), image_test.numpy(), data_range=1)
    assert metrics.psnr(image_true, image_test) == pytest.approx(expected, abs=1e-4)
    assert metrics.psnr(torch.zeros(4), torch.full((4,), 0.1)) == pytest.approx(20)


@pytest.mark.parametrize(
    ("image_test", "message"),
    [(torch.ones(2, 1), r"\(2,\), got \(2, 1\)"), (torch.ones(2).byte(), "torch.uint8")],
)
def test_psnr_rejects_other_shape_or_integer_dtype(image_test, message):
    with pytest.raises(ValueError, match=message):
        metrics.psnr(torch.ones(2), image_test)
