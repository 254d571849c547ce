"""The check for import cycles finds planted ones."""

import pytest

from tests.import_cycles import cycle_in

IMPORTS_B = "from planted import b"


@pytest.mark.parametrize(
    ("files", "cycle"),
    [
        ({"a": IMPORTS_B, "b": ""}, set()),
        ({"a": IMPORTS_B, "b": "if TYPE_CHECKING:\n    import planted.a"}, {".a", ".b"}),
        ({"a": IMPORTS_B, "b": "def late():\n    import planted.a"}, {".a", ".b"}),
        ({"__init__": IMPORTS_B, "b": "from planted import NAME"}, {"", ".b"}),
    ],
)
def test_a_planted_cycle_is_found(tmp_path, monkeypatch, files, cycle):
    (tmp_path / "planted").mkdir()
    for name, text in ({"__init__": ""} | files).items():
        (tmp_path / "planted" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert {name.removeprefix("planted") for name in cycle_in("planted")} == cycle
