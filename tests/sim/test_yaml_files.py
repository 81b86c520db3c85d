import json

import pytest

from tradetrial.sim.errors import SettingError
from tradetrial.sim.yaml_files import read_yaml

TEN_TIMES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
EVER_DEEPER = "".join(f"a{n + 1}: &a{n + 1} [[[[*a{n}]]]]\n" for n in range(20))
REFUSED = {
    "more than 50,000 values": "a0: &a0 1\n" + TEN_TIMES,
    "over 1,000,000 characters": f"a: &a {'x' * 2_000}\nb: [{'*a, ' * 600}]",
    "nests deeper": "a0: &a0 1\n" + EVER_DEEPER,
    "holds itself": "a: &a [*a]",
    "needs quotes": "a: !!timestamp soon",
    "over 30 digits": "a: 0x" + "f" * 5_000,
    "NUL": 'a: "\\0"',
    "half of a character": 'a: "\\ud800"',
    "too large|not in range": 'a: "\\UFFFFFFFF"',
    "no-break spaces": "a:\u00a01\nb: 2",
}


def read(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
    return read_yaml(tmp_path / "a.yaml", "suite")


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_load_wrongly_or_without_end_is_refused(tmp_path, cause):
    with pytest.raises(SettingError, match=cause):
        read(tmp_path, REFUSED[cause])


def test_no_number_is_read_in_base_8_or_60(tmp_path):
    assert read(tmp_path, "[0700, 5:30, 0, 0.5, 1_000]") == ["0700", "5:30", 0, 0.5, 1000]


def test_aliases_merges_and_json_are_read(tmp_path):
    assert read(tmp_path, "a: &a {x: 1}\nb: {<<: *a, y: 2}")["b"] == {"x": 1, "y": 2}
    assert read(tmp_path, json.dumps({"name": "\U0001f4c8"})) == {"name": "\U0001f4c8"}
