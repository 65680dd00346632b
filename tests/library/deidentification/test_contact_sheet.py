import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from echolume.deidentification.contact_sheet import ContactSheet
from echolume.errors import InputError
from support import ocr
from support.burned_text import as_rgb, burn, speckle


def pixels_of(path):
    with Image.open(path) as page:
        return np.array(page)


@pytest.mark.skipif(not ocr.is_available(), reason="needs rapidocr and onnxruntime")
def test_the_label_and_light_or_dark_text_on_single_frames_can_be_read(tmp_path):
    frames = [as_rgb(speckle(seed=seed) // 3 + 80) for seed in range(6)]
    frames[1] = burn(frames[1], "MUSTERMANN", (60, 100), size=14)[0]
    frames[4] = burn(frames[4], "BERGMAN", (300, 300), size=14, colour=(0, 0, 0))[0]
    sheet = ContactSheet()
    sheet.add("long/" * 60 + "image47.dcm", iter(frames))
    (page,) = sheet.write(tmp_path)
    read = " ".join(ocr.read_words(pixels_of(page)))
    assert all(word in read for word in ("MUSTERMANN", "BERGMAN", "image47"))


def test_files_from_many_threads_all_appear_in_the_order_of_their_labels(tmp_path):
    sheet = ContactSheet()

    def add(number):
        sheet.add(f"{number:02}", [np.full((6, 8, 3), (250, 10 * number, 1), np.uint8)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, reversed(range(14))))
    pages = [pixels_of(path) for path in sheet.write(tmp_path)]
    assert len(pages) == 2
    centres = np.concatenate([page[330::638, 400::808].reshape(-1, 3) for page in pages])
    assert centres[:, 1].tolist() == list(range(0, 140, 10))


def test_deep_pixels_span_black_to_white(tmp_path):
    frame = np.full((60, 80), -900, np.int16)
    frame[5:-5, 5:-5] = 3000
    sheet = ContactSheet()
    sheet.add("a", [frame])
    page = pixels_of(sheet.write(tmp_path)[0])
    assert (page[330, 400, 0], page[330, 15, 0]) == (255, 0)


def test_an_earlier_sheet_is_not_replaced_and_an_empty_one_writes_nothing(tmp_path):
    sheet = ContactSheet()
    assert sheet.write(tmp_path) == []
    with pytest.raises(InputError, match="no frames"):
        sheet.add("a", [])
    sheet.add("a", [speckle((20, 20))])
    pages = sheet.write(tmp_path) + sheet.write(tmp_path)
    assert sorted(tmp_path.iterdir()) == pages


def test_pictures_do_not_wait_in_memory():
    sheet = ContactSheet()
    frame = speckle()
    sheet.add("first", [frame])
    tracemalloc.start()
    for number in range(10):
        sheet.add(str(number), [frame])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < frame.size / 4
