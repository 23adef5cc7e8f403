import gzip
import re
import struct

import mnist
import numpy as np
import pytest
from digits import DataError, load_digits

import typegrad as tg

PIXELS = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
LABELS = np.array([7, 0, 9], dtype=np.uint8)
IMAGE_FILE, LABEL_FILE = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_digits(folder, name="{}-{}-idx{}-ubyte", pack=bytes):
    for part in ("train", "t10k"):
        (folder / name.format(part, "images", 3)).write_bytes(pack(idx(PIXELS)))
        (folder / name.format(part, "labels", 1)).write_bytes(pack(idx(LABELS)))


def accuracies(run):
    assert run.returncode == 0, run.stderr
    return [float(found) for found in re.findall(r"test accuracy ([\d.]+)%", run.stdout)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["{}-{}-idx{}-ubyte", "{}-{}-idx{}-ubyte.gz", "{}-{}.idx{}-ubyte"])
def test_reads_plain_and_gzipped_files_under_the_usual_names(tmp_path, name, pack):
    write_digits(tmp_path, name, pack)
    for digits in load_digits(tmp_path):
        assert digits.images.dtype == np.float32
        np.testing.assert_allclose(digits.images, PIXELS.reshape(3, 784) / 255, rtol=1e-6)
        assert digits.labels.tolist() == [7, 0, 9]


BAD_FILES = {
    "empty": (IMAGE_FILE, b"", "cut off"),
    "cut in the header": (IMAGE_FILE, idx(PIXELS)[:9], "cut off"),
    "cut in the pixels": (IMAGE_FILE, idx(PIXELS)[:-1], "cut off"),
    "cut after gzip": (IMAGE_FILE, gzip.compress(idx(PIXELS))[:-20], "cut off"),
    "too long": (LABEL_FILE, idx(LABELS) + b"\n", "damaged"),
    "a web page": (IMAGE_FILE, b"<html>Not found</html>", "not an IDX file of images"),
    "swapped": (LABEL_FILE, idx(PIXELS), "not an IDX file of labels"),
    "other images": (IMAGE_FILE, idx(PIXELS[:, :8, :8]), "images of 8 x 8"),
    "other labels": (LABEL_FILE, idx(LABELS[:2]), "belong together"),
    "letters": (LABEL_FILE, idx(LABELS + 10), "the label 19"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(tmp_path, case):
    name, content, fault = BAD_FILES[case]
    write_digits(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}.*{fault}"):
        load_digits(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(DataError, match="absent is not a folder"):
        load_digits(tmp_path / "absent")


def test_a_missing_file_ends_the_script_with_one_line(tmp_path, run_example):
    run = run_example("mnist.py", "--data", tmp_path)
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    assert f"has no {IMAGE_FILE}" in line


def test_the_network_has_the_size_of_the_papers():
    assert tg.ravel(mnist.initial_network(np.random.default_rng(0)))[0].size == 28_630


@pytest.mark.parametrize("flags", [[], ["--no-jit"]])
def test_learns_the_bundled_digits(run_example, flags):
    assert accuracies(run_example("mnist.py", *flags))[-1] > 87


def test_passes_95_percent_on_all_of_mnist(run_example, data_folder):
    by_epoch = accuracies(run_example("mnist.py", "--data", data_folder("mnist")))
    assert len(by_epoch) == 5
    assert by_epoch[-1] > 95
