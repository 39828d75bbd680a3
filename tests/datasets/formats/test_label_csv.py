"""Classification labels from CSV files."""

import pytest

from d2lnotes.datasets import ClassificationDataset
from tests.helpers.images import write_class_directories, write_images

CLASS_NAMES = ["cup", "pen"] * 4


def write_label_file(path, header, row_format, encoding="utf-8", class_names=CLASS_NAMES):
    rows = [
        row_format.format(index=index, name=name, cup=1 - index % 2, pen=index % 2)
        for index, name in enumerate(class_names)
    ]
    path.write_bytes("\r\n".join([header, *rows]).encode(encoding))


def get_class_name_by_stem(dataset):
    samples = dataset.samples + dataset.with_split("test").samples
    return {sample.path.stem: dataset.class_names[sample.label] for sample in samples}


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("id,label", "{index}.png,{name}"),
        ("\ufeffid,breed", "{index},{name}"),
        ("", "{index}.png,{name}"),
        ("Class;File", '"{name}";"train\\{index}.PNG"'),
        ("sep=;\nfile;kind", "{index}.png;{name}"),
        ("image\tlabel\twidth", "train/{index}.png\t{name}\t16"),
        ("Exported labels\n\nid;label", "{index};{name}"),
        ("File,Annotation\nid,label", "{index},{name}"),
        (",id,label", "7{index},{index},{name}"),
        ("filename, cup, pen", "{index}.png, {cup}, {pen}"),
    ],
)
def test_csv_dialects_parse_to_the_same_labels(tmp_path, header, row_format):
    write_images(tmp_path / "train", *range(8))
    write_label_file(tmp_path / "train.csv", header, row_format)
    dataset = ClassificationDataset(tmp_path)
    assert get_class_name_by_stem(dataset) == {
        str(index): name for index, name in enumerate(CLASS_NAMES)
    }
    assert [sample.label for sample in dataset.with_split("test").samples] == [0, 1]


def test_kaggle_test_images_and_sample_submission_are_skipped(tmp_path, capsys):
    write_images(tmp_path / "train", *range(8))
    write_images(tmp_path / "test", *range(3))
    write_label_file(tmp_path / "labels.csv", "id,label", "{index},{name}")
    (tmp_path / "test.csv").write_text("id\n0\n1\n2")
    (tmp_path / "sample_submission.csv").write_text("id,label\n0,cup\n1,cup\n2,cup")
    test_paths = ClassificationDataset(tmp_path, "test").image_paths
    assert [path.parent.name for path in test_paths] == ["train", "train"]
    assert "unlabeled images of the test split: 3" in capsys.readouterr().out


def test_each_split_directory_has_its_own_csv(tmp_path):
    for split in ("train", "valid"):
        write_images(tmp_path / split, *range(8))
        write_label_file(tmp_path / split / "_classes.csv", "file,cup,pen", "{index},{cup},{pen}")
    test_paths = ClassificationDataset(tmp_path, "test").image_paths
    assert [path.parent.name for path in test_paths] == ["valid"] * 8


def test_split_column_is_used_and_unmatched_entries_are_reported(tmp_path, capsys):
    write_images(tmp_path, *"abcd")
    csv_text = "file,label,split\na,cup,train\nb,pen,train\nc,pen,test\nd,,train\nlost,cup,train"
    (tmp_path / "labels.csv").write_text(csv_text)
    assert ClassificationDataset(tmp_path, "test").image_paths == [tmp_path / "c.png"]
    summary = capsys.readouterr().out
    assert "name no image: 1 (lost)" in summary and "1 (d.png)" in summary


@pytest.mark.parametrize("header", ["file,photographer", "file,class_id"])
def test_class_directories_name_the_classes_despite_a_metadata_file(tmp_path, header):
    write_class_directories(tmp_path)
    rows = [f"{name}/{index}.png,{ord(name[0])}" for name in ("cup", "pen") for index in range(4)]
    (tmp_path / "metadata.csv").write_text("\n".join([header, *rows]))
    assert ClassificationDataset(tmp_path).class_names == ["cup", "pen"]


def test_numbered_directories_are_not_classes_when_a_csv_labels_them(tmp_path):
    write_images(tmp_path, *[f"part_{index // 4}/{index}" for index in range(8)])
    write_label_file(tmp_path / "metadata.csv", "id,dx", "{index},{name}")
    assert ClassificationDataset(tmp_path).class_names == ["cup", "pen"]


def test_encoding_parameter_decodes_the_csv(tmp_path):
    write_images(tmp_path, *range(8))
    write_label_file(tmp_path / "a.csv", "id,label", "{index},{name}", "gbk", ["杯子", "笔"] * 4)
    with pytest.raises(ValueError, match=r"a\.csv.*encoding parameter"):
        ClassificationDataset(tmp_path)
    assert ClassificationDataset(tmp_path, encoding="gb18030").class_names == ["杯子", "笔"]


@pytest.mark.parametrize(
    ("header", "row_format", "message"),
    [
        ("id,color,shape", "{index},red,{name}", "several columns"),
        ("id,cup,pen", "{index},1,{pen}", "several labels"),
        ("id,label", "{index},{name}\n{index},mug", "one label for each image"),
        ("id,label", "{index},{name},tall", "over 2 values"),
        ("id,label", '{index},"{name}', "not valid CSV"),
        ("id,label,xmin,ymin", "{index},{name},0,0", "bounding boxes"),
    ],
)
def test_ambiguous_csv_is_an_error(tmp_path, header, row_format, message):
    write_images(tmp_path, *range(8))
    write_label_file(tmp_path / "a.csv", header, row_format)
    with pytest.raises(ValueError, match=rf"a\.csv.*{message}"):
        ClassificationDataset(tmp_path)
