import json
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from goodshape import Regressor, load
from goodshape.files import atomic_write


@pytest.fixture
def saved(frame, tmp_path):
    model = Regressor((5,), n_members=2, max_iter=10, random_state=np.int64(3))
    model.fit(frame[["a", "b"]], frame.y).save(tmp_path / "model")
    return model, tmp_path / "model"


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_a_loaded_model_is_the_same(saved, frame):
    model, path = saved
    loaded = load(path)
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.get_params() == model.get_params()
    assert (loaded.stop_reason_, loaded.n_iter_) == (model.stop_reason_, model.n_iter_)
    assert list(loaded.feature_names_in_) == ["a", "b"]


def test_damage_gives_an_error_or_the_same_model(saved, frame):
    model, path = saved
    content, rng = path.read_bytes(), np.random.default_rng(0)
    refused = 0
    for place in rng.integers(len(content), size=200):
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            assert_array_equal(load(path).predict(frame), model.predict(frame))
        except ValueError as error:
            refused += "damaged" in str(error)
    assert refused > 100
    path.write_bytes(content[:-30])
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved[1], lambda header, _: header.update(version=99))
    with pytest.raises(ValueError, match="upgrade goodshape"):
        load(saved[1])


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header["network"].update(sizes=[2, 10**9, 1]),
        lambda header, _: header["inputs"]["columns"].pop(),
        lambda _, arrays: arrays.update(members=arrays["members"][:, 1:]),
        lambda _, arrays: arrays.update(members=arrays["members"] * np.nan),
        lambda _, arrays: arrays.update(shares=np.array([{}, {}])),
    ],
)
def test_parts_that_do_not_fit_are_refused(saved, change):
    rewrite(saved[1], change)
    with pytest.raises(ValueError, match="damaged"):
        load(saved[1])


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_fuzzed_headers_and_arrays_give_a_model_or_a_clear_error(saved, frame):
    """Each file is a sound archive, so the parser itself is reached."""
    content, rng = saved[1].read_bytes(), np.random.default_rng(0)
    oddities = [None, -1, 0, 3, 10**30, 1e308, float("nan"), "", "x", [], [[]], {}, [0], True]

    def change(header, arrays):
        if rng.random() < 0.3:
            name = rng.choice(list(arrays))
            array = arrays[name]
            arrays[name] = [array[:0], array[1:], array.T, array[None], -array, array > 0][
                rng.integers(6)
            ]
            return
        part = header
        while True:
            key = rng.choice(list(part)) if isinstance(part, dict) else rng.integers(len(part))
            if not (isinstance(part[key], dict | list) and part[key] and rng.random() < 0.8):
                part[key] = oddities[rng.integers(len(oddities))]
                return
            part = part[key]

    for _ in range(int(os.environ.get("FUZZ", "400"))):
        saved[1].write_bytes(content)
        rewrite(saved[1], change)
        try:
            model = load(saved[1])
        except ValueError as error:
            assert "damaged" in str(error) or "newer" in str(error)
        else:
            with np.errstate(all="ignore"):
                assert len(model.predict_interval(frame[["a", "b"]].to_numpy())[0]) >= len(frame)
