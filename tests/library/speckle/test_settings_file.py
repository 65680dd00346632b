import json

import numpy as np
import pytest

from echolume import InputError, SpeckleSettings, despeckle, load_settings, save_settings
from echolume.tissue.user_masks import Outline
from support.frames import speckled

HEAD = '"format": "echolume-speckle-settings", "version": 1'


@pytest.mark.parametrize(
    "mask",
    ["auto", "off", speckled((40, 50)) > 30, Outline([(1, 2), (45.5, 3), (20, 38)], (40, 50))],
    ids=type,
)
def test_saved_settings_give_the_same_pixels(tmp_path, mask):
    settings = SpeckleSettings.from_preset("flat", mask=mask, strength=1 / 3, value_range=(0, 200))
    save_settings(settings, tmp_path / "mine.json")
    loaded, frame = load_settings(tmp_path / "mine.json"), speckled((40, 50))
    assert loaded == settings
    expected = despeckle(frame, preset="flat", mask=mask, strength=1 / 3, value_range=(0, 200))
    np.testing.assert_array_equal(despeckle(frame, preset=loaded), expected)
    assert json.loads((tmp_path / "mine.json").read_text())["version"] == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_typed_file_may_start_from_a_preset(tmp_path, encoding):
    text = f'{{{HEAD},\r\n"preset": "strong", "settings": {{"iterations": 6}}}}\r\n'
    (tmp_path / "typed.json").write_bytes(text.encode(encoding))
    assert load_settings(tmp_path / "typed.json") == SpeckleSettings.from_preset("strong", iterations=6)


def test_what_a_file_leaves_out_is_as_in_the_default_preset_and_a_count_may_have_a_point(tmp_path):
    (tmp_path / "typed.json").write_text(f'{{{HEAD}, "settings": {{"iterations": 6.0}}}}')
    assert load_settings(tmp_path / "typed.json") == SpeckleSettings.from_preset(iterations=6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "no speckle settings"),
        ('{"format": "echolume-speckle-settings", "version": 2}', "version is 2"),
        (f'{{{HEAD}, "step": 3}}', "unknown entry 'step'"),
        (f'{{{HEAD}, "settings": []}}', "must map"),
        (f'{{{HEAD}, "settings": {{"steps": 3}}}}', "unknown setting 'steps'"),
        (f'{{{HEAD}, "settings": {{"step": "1,5"}}}}', "step must be a number"),
        (f'{{{HEAD}, "settings": {{"step": NaN}}}}', "step must be a number"),
        (f'{{{HEAD}, "settings": {{"step": 1, "step": 2}}}}', "given twice"),
        (f'{{{HEAD}, "settings": {{"mask": {{"shape": [4, 4]}}}}}}', "stored mask"),
        (f'{{{HEAD}, "settings": {{"mask": {{"shape": [4, 4], "pixels": "eJwDAAAAAAE="}}}}}}', "4 × 4"),
        (f'{{{HEAD}, "settings": {{"mask": {{"shape": [90000, 4], "pixels": ""}}}}}}', "limit"),
        (f'{{{HEAD}, "settings": {{"mask": {{"shape": [4, 4], "outline": [[1, 2]]}}}}}}', "3 to"),
    ],
    ids=range(14),
)
def test_a_bad_file_names_itself_and_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.json: .*{cause}"):
        load_settings(tmp_path / "bad.json")
