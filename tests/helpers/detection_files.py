"""Writers of small detection datasets, in each label format."""

import json

from PIL import Image

from tests.helpers.images import make_unique_image, save_image

IMAGE_SIZE = (64, 32)
BOX = [8, 4, 24, 12]
YOLO_BOX = "0.25 0.25 0.25 0.25"  # BOX, as a normalized center and size
POLYGON = [[8, 4, 24, 4, 24, 12, 8, 12]]  # BOX, as a COCO segmentation
CSV_HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
IMAGE = object()  # in `write_files`, a unique image with a white BOX


def write_files(root, contents):
    """Write each of `contents` (IMAGE, a PIL image, text, bytes or JSON), and return `root`."""
    for name, content in contents.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            content = make_box_image()
        if isinstance(content, dict | list):
            content = json.dumps(content, ensure_ascii=False)
        if isinstance(content, Image.Image):
            save_image(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def make_box_image(box=BOX, size=IMAGE_SIZE):
    """Make a unique, dark grayscale image in which `box` is white."""
    image = make_unique_image(size).convert("L").point(lambda value: value // 6)
    image.paste(255, tuple(box))
    return image


def make_box_mask(box=BOX, size=IMAGE_SIZE, value=1):
    """Make a mask that is `value` inside `box`, and 0 elsewhere."""
    mask = Image.new("L", size)
    mask.paste(value, tuple(box))
    return mask


def format_voc_object(name="cat", box=BOX, extra_tags=""):
    """Format a VOC <object> of class `name` at `box`, with its coordinate tags in reverse order."""
    tag_coordinate_pairs = list(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    coordinate_tags = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in reversed(tag_coordinate_pairs)
    )
    return f"<object>{extra_tags}<bndbox>{coordinate_tags}</bndbox><name>{name}</name></object>"


def format_voc(*objects, size=IMAGE_SIZE):
    """Format a VOC file of `objects`, with a stale <filename>."""
    size_tags = f"<size><height>{size[1]}</height><width>{size[0]}</width></size>"
    return f"<annotation>{''.join(objects)}<filename>old.jpg</filename>{size_tags}</annotation>"


def make_coco(objects_by_image, categories=None, size=IMAGE_SIZE):
    """Make a COCO document from `objects_by_image`.

    Each object is a dict that overrides fields of the default annotation, a cat at BOX.
    """
    width, height = size
    return {
        "categories": categories or [{"id": 1, "name": "cat"}],
        "images": [
            {"id": image_id, "file_name": name, "width": width, "height": height}
            for image_id, name in enumerate(objects_by_image)
        ],
        "annotations": [
            {"category_id": 1, "bbox": [8, 4, 16, 8], "image_id": image_id} | overrides
            for image_id, objects in enumerate(objects_by_image.values())
            for overrides in objects
        ],
    }


def make_labelme(*shapes, size=IMAGE_SIZE):
    """Make a LabelMe document for an image of `size`.

    Each shape is a dict that overrides fields of the default shape, a cat at BOX.
    """
    default_shape = {"label": "cat", "points": [[8, 4], [24, 12]], "shape_type": "rectangle"}
    return {
        "shapes": [default_shape | overrides for overrides in shapes],
        "imagePath": "..\\old.jpg",
        "imageWidth": size[0],
        "imageHeight": size[1],
    }


def expand_template(template, names=("train", "val")):
    """Repeat the files of `template` for each of `names`, which replace the * in their paths."""
    return {
        path.replace("*", str(name)): content
        for name in names
        for path, content in template.items()
    }


def get_class_names(sample):
    """Return the class name of each object in `sample`, a sample from `read_detection`."""
    return [sample.classes[label] for label in sample.labels]


VOC_CAT = format_voc(format_voc_object())
YOLO_CAT = f"0 {YOLO_BOX}\n"
COCO_CAT = make_coco({"a.jpg": [{}]})
LABELME_CAT = make_labelme({})
CSV_CAT = CSV_HEADER + "a.jpg,cat,8,4,24,12\n"
