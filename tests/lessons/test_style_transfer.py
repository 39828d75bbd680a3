"""Uploading, stylizing and saving the images of chapter 11."""

import re
from dataclasses import replace

import pytest
import torch
from PIL import Image

from d2lnotes.datasets import get_sample_image_path
from d2lnotes.lessons import style_transfer as lesson
from d2lnotes.lessons.style_transfer.session import Result, Session
from d2lnotes.training import History
from d2lnotes.training.recipes.style_transfer import StyleTransferConfig
from tests.helpers.style_transfer import make_narrow_vgg
from tests.helpers.uploads import make_upload

CONFIG = StyleTransferConfig(num_steps=2)
PORTRAIT = Image.new("RGB", (874, 1200), "white")


def record_chapter_run(session, content_name="china", image_size=(40, 60), step_seconds=0.1):
    history = History("total", num_steps=1, losses=[1.0], seconds=step_seconds)
    paths = get_sample_image_path(content_name), get_sample_image_path("starry_night")
    session.record_chapter_run(*paths, torch.rand(3, *image_size), history)


def upload_content_image(session, image=PORTRAIT, name="me.png"):
    explorer = lesson.explore_input_images(session, CONFIG)
    explorer.extra_widgets[0].value = make_upload(image, name)
    assert explorer.error is None
    return explorer


def get_estimated_minutes(explorer):
    return int(re.search(r"about (\d+) min", explorer.axes[2].texts[0].get_text())[1])


@pytest.fixture
def session():
    session = Session()
    record_chapter_run(session)
    return session


def test_save_image_numbers_existing_file(tmp_path):
    paths = [lesson.save_image(torch.rand(3, 4, 4), tmp_path / "new/out") for _ in range(3)]
    assert [path.name for path in paths] == ["out.png", "out-2.png", "out-3.png"]
    assert all(path.is_file() for path in paths)


def test_chapter_images_reuse_generated_image(session):
    lesson.explore_input_images(session, CONFIG)
    chapter_image = session.latest_result.image
    assert lesson.stylize_selection(session, None, CONFIG) is chapter_image


def test_chapter_images_can_default_to_512_pixels(session):
    lesson.explore_input_images(session, CONFIG, use_chapter_size=False)
    assert session.selection == replace(session.chapter_selection, size=512)


@pytest.mark.parametrize(
    ("upload_size", "expected_shape"),
    [((874, 1200), (3, 512, 373)), ((40, 10), (3, 128, 512)), ((3000, 30), (3, 5, 512))],
)
def test_upload_is_stylized_at_512_pixels(session, upload_size, expected_shape):
    upload_content_image(session, Image.new("RGB", upload_size, "white"))
    assert lesson.stylize_selection(session, make_narrow_vgg(), CONFIG).shape == expected_shape


def test_uploads_and_size_survive_rerun_with_another_chapter_size(session):
    explorer = upload_content_image(session)
    explorer.extra_widgets[1].value = make_upload(Image.new("RGB", (64, 64), "red"), "red.png")
    explorer.controls["size"].value = 1024
    record_chapter_run(session, image_size=(80, 120))
    controls = lesson.explore_input_images(session, CONFIG).controls
    assert [control.label for control in controls.values()] == ["me.png", "red.png", "1024 px"]
    assert session.selection.content.read_image(2000).shape == (3, 1200, 874)


def test_new_chapter_content_is_selected_and_upload_stays_listed(session):
    upload_content_image(session)
    record_chapter_run(session, content_name="rocket")
    content_dropdown = lesson.explore_input_images(session, CONFIG).controls["content"]
    assert content_dropdown.label == "rocket.jpg"
    assert "me.png" in dict(content_dropdown.options)


def test_different_uploads_with_one_name_are_numbered(session):
    upload_content_image(session)
    explorer = upload_content_image(session, Image.new("RGB", (64, 64), "red"))
    assert explorer.controls["content"].label == "me.png (2)"


def test_estimate_follows_measured_speed_and_size(session):
    record_chapter_run(session, step_seconds=20)
    initial_minutes = get_estimated_minutes(upload_content_image(session))
    record_chapter_run(session, step_seconds=40)
    explorer = lesson.explore_input_images(session, CONFIG)
    assert get_estimated_minutes(explorer) == pytest.approx(2 * initial_minutes, abs=1)
    explorer.controls["size"].value = 1024
    assert get_estimated_minutes(explorer) > 4 * initial_minutes


def test_result_is_stale_without_link_until_its_images_are_selected_again(session):
    explorer = lesson.explore_input_images(session, CONFIG)
    view = lesson.show_result(session)
    initial_html = view.value
    assert 'download="china-stylized.png"' in initial_html

    explorer.extra_widgets[0].value = make_upload(PORTRAIT)
    assert "earlier result" in view.value
    assert "href" not in view.value

    explorer.controls["content"].label = "china.jpg"
    explorer.controls["size"].value = 60
    assert view.value == initial_html


def test_caption_escapes_file_name(session):
    upload_content_image(session, name='"><i>.png')
    session.add_result(Result(session.selection, torch.rand(3, 4, 4), 1, 1))
    assert "<i>" not in lesson.show_result(session).value


def test_stopped_run_is_marked_and_does_not_replace_longer_run(session):
    upload_content_image(session)
    stopped_result = Result(session.selection, torch.rand(3, 4, 4), 3, 10)
    session.add_result(stopped_result)
    assert "stopped after 3 of 10 steps" in lesson.show_result(session).value
    complete_result = replace(stopped_result, num_completed_steps=10)
    session.add_result(complete_result)
    session.add_result(stopped_result)
    assert session.results[session.selection] is complete_result


def test_explore_steps_accepts_run_without_steps():
    explorer = lesson.explore_steps([torch.zeros(3, 8, 8)], {})
    assert explorer.axes[0].get_title() == "after 0 steps"
