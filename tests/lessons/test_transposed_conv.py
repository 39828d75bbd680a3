"""The explorers of chapter 09."""

from d2lnotes.lessons.transposed_conv import explore_equivalent_convolution


def test_complete_output_stays_complete_when_the_padding_changes():
    explorer = explore_equivalent_convolution()
    step_slider = explorer.controls["step"]
    step_slider.value = step_slider.max
    for padding, expected_step in ((3, 1), (0, 49)):
        explorer.controls["padding"].value = padding
        assert step_slider.value == expected_step
