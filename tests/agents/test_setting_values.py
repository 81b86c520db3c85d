from dataclasses import dataclass, field

import pytest
from pydantic import BaseModel

from tradetrial.agents import part
from tradetrial.agents.parts import build, changed
from tradetrial.sim import SettingError


@dataclass
class Declared:
    number: float = 0.0
    quoted: "int | None" = None
    text: str = ""
    switch: bool = False
    numbers: list[float] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    anything: object = None


class Undeclared:
    def __init__(self, number=0, text="", anything=None):
        self.number, self.text, self.anything = number, text, anything


class Model(BaseModel):
    number: float = 0.0


@part
class Checked:
    number: float = 0.0
    text: str = ""
    weights: dict[str, float] = field(default_factory=dict)


@pytest.mark.parametrize(
    ("make", "key", "given", "expected"),
    [
        (Declared, "number", "5%", 0.05),
        (Declared, "quoted", "1k", 1000),
        (Declared, "quoted", "010", 10),
        (Declared, "text", "7203", "7203"),
        (Declared, "text", "ON", "ON"),
        (Declared, "switch", "yes", True),
        (Declared, "numbers", ["1%", 2], [0.01, 2]),
        (Declared, "texts", {"a": "1"}, {"a": "1"}),
        (Declared, "anything", {"a": "1e-3"}, {"a": 0.001}),
        (Undeclared, "number", "1k", 1000),
        (Undeclared, "number", "auto", "auto"),
        (Undeclared, "text", "5%", "5%"),
        (Undeclared, "anything", "5%", 0.05),
        (Undeclared, "anything", "5m", "5m"),
        (Undeclared, "anything", "true", True),
        (Undeclared, "anything", ["7203", "ON"], ["7203", "ON"]),
        (Model, "number", "5%", 0.05),
        (Checked, "number", "1k", 1000.0),
        (Checked, "text", "5%", "5%"),
        (Checked, "weights", {"AAPL": "5%"}, {"AAPL": 0.05}),
    ],
)
def test_text_is_read_by_the_type_of_its_setting(make, key, given, expected):
    found = getattr(build(make, **{key: given}), key)
    assert (found, type(found)) == (expected, type(expected))


def test_changing_one_setting_does_not_read_the_others_again():
    assert changed(Declared(anything="5"), {"number": "5%"}) == Declared(0.05, anything="5")


@pytest.mark.parametrize(("given", "advice"), [(True, "give a number"), ("0,5", "decimal mark")])
def test_a_part_says_how_to_write_a_number(given, advice):
    with pytest.raises(SettingError, match=f"for number: .*{advice}"):
        Checked(given)
