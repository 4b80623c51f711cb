from pathlib import Path

import pytest

from foresail.files import replacing


def test_a_folder_survives_an_interruption_between_the_two_moves(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "weights").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), replacing(folder) as draft:
        draft.mkdir()
    assert list(tmp_path.iterdir()) == [folder] and (folder / "weights").read_text() == "old"
