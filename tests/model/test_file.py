import json
import os
import tracemalloc
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from export import handmade
from numpy.testing import assert_array_equal, assert_equal

from goodshape import Regressor, load
from goodshape.files import atomic_write
from goodshape.model.file import load_model, save_model

FORMAT_1 = Path(__file__).parent / "format1"
ROWS = handmade.rows()


@pytest.fixture
def saved(tmp_path):
    save_model(handmade.regressor(), tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(params=["regressor", "classifier", "1: logarithms", "1: classes", "1: autoencoder"])
def any_file(request, tmp_path):
    path, name = tmp_path / "model", request.param
    if name.startswith("1: "):
        path.write_bytes((FORMAT_1 / f"{name[3:]}.npz").read_bytes())
    else:
        save_model(getattr(handmade, name)(), path)
    return path


def results(model):
    """Of every way into the kernels."""
    values = np.resize(ROWS[:8], (8, len(model.inputs.names)))
    table = model.table(replace(model.inputs.layout, values=values))
    found = [model.predict(table), model.jacobian(table), model.flags(table)]
    return [*found, *model.interval(table, 0.9)] if model.error_bars else found


def assert_same(loaded, original):
    if is_dataclass(original):
        assert type(loaded) is type(original)
        for each in fields(original):
            assert_same(getattr(loaded, each.name), getattr(original, each.name))
    elif isinstance(original, tuple):
        assert type(loaded) is tuple
        for pair in zip(loaded, original, strict=True):
            assert_same(*pair)
    elif isinstance(original, np.ndarray) and original.dtype.names:
        assert np.isnan(loaded["seconds"]).all()
        for name in ("iteration", "loss", "validation"):
            assert_array_equal(loaded[name], original[name], strict=True)
    elif isinstance(original, np.ndarray):
        assert_array_equal(loaded, original, strict=True)
        assert loaded.flags.carray
    else:
        assert_equal(loaded, original)


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("make", [handmade.regressor, handmade.classifier])
def test_every_field_comes_back(make, tmp_path):
    save_model(make(), tmp_path / "model")
    assert_same(load_model(tmp_path / "model"), make())


def test_a_loaded_estimator_is_the_same(frame, tmp_path):
    model = Regressor(random_state=np.int64(3)).fit(frame[["a", "b"]], frame.y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert_array_equal(loaded.predict_interval(frame), model.predict_interval(frame))
    assert loaded.get_params() == model.get_params()
    assert (loaded.stop_reason_, loaded.n_iter_) == (model.stop_reason_, model.n_iter_)
    assert list(loaded.feature_names_in_) == ["a", "b"]


def test_times_do_not_change_the_bytes(saved, tmp_path):
    model = handmade.regressor()
    model.record.history["seconds"] += 1
    save_model(model, tmp_path / "slower")
    assert (tmp_path / "slower").read_bytes() == saved.read_bytes()


def test_single_precision_is_used_where_it_loses_nothing(saved):
    with np.load(saved) as file:
        assert file["model.bags.1.draws"].dtype == np.float32
        assert file["model.bags.1.members"].dtype == np.float64


def test_another_byte_order_and_layout_are_made_native(saved):
    def change(_, arrays):
        for name in arrays.keys() - {"header"}:
            arrays[name] = np.asfortranarray(arrays[name], arrays[name].dtype.newbyteorder())

    rewrite(saved, change)
    assert_same(load_model(saved), handmade.regressor())


def test_a_model_that_could_not_be_loaded_is_not_saved(saved):
    model, content = handmade.regressor(), saved.read_bytes()
    model.bags[0].members[0, 0] = np.nan
    with pytest.raises(ValueError, match="cannot be saved"):
        save_model(model, saved)
    assert saved.read_bytes() == content


def test_damage_gives_an_error_or_the_same_model(any_file):
    content, rng = any_file.read_bytes(), np.random.default_rng(0)
    expected, refused = results(load_model(any_file)), 0
    for place in rng.integers(len(content), size=100):
        any_file.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            model = load_model(any_file)
        except ValueError as error:
            refused += "damaged" in str(error)
        else:
            assert_equal(results(model), expected)
    assert refused > 50
    any_file.write_bytes(content[:-30])
    with pytest.raises(ValueError, match="damaged"):
        load_model(any_file)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header.update(version=99),
        lambda header, _: header["model"].update(lags=3),
        lambda header, _: header["model"]["bags"][1]["inputs"][1].update(kind="dates"),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(saved, change):
    rewrite(saved, change)
    with pytest.raises(ValueError, match="upgrade goodshape"):
        load_model(saved)


def changed_array(name, change):
    return lambda _, arrays: arrays.update({f"model.{name}": change(arrays[f"model.{name}"])})


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header["model"]["bags"][1]["network"].update(sizes=[6, 10**9, 2]),
        lambda header, _: header["model"]["bags"][1]["network"].update(gain=np.nan),
        lambda header, _: header["model"]["bags"][0].update(shares="model.bags.1.shares"),
        lambda header, _: header["model"]["bags"][2]["inputs"][2].update(n_inputs=10**12),
        lambda header, _: header["model"]["inputs"]["names"].pop(),
        lambda header, _: header["model"].update(labels=["a" * 10**5, *[""] * 10**4]),
        changed_array("bags.2.members", lambda values: values[:, 1:]),
        changed_array("bags.2.members", lambda values: values * np.nan),
        changed_array("bags.2.members", lambda values: values.astype(int)),
        changed_array("bags.2.inputs.2.sources", lambda values: values + 2),
        changed_array("bags.2.shares", lambda values: np.array([{}] * len(values))),
        changed_array("record.relevance", lambda values: values[1:]),
        changed_array("record.history", lambda _: np.empty((10**12, 0))),
    ],
)
def test_parts_that_do_not_fit_are_refused_in_little_memory(saved, change):
    rewrite(saved, change)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            load_model(saved)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_fuzzed_headers_and_arrays_give_a_model_or_a_clear_error(any_file):
    """Each file is a sound archive, so the parser itself is reached."""
    content, rng = any_file.read_bytes(), np.random.default_rng(0)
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
            if not (isinstance(part[key], dict | list) and part[key] and rng.random() < 0.9):
                part[key] = oddities[rng.integers(len(oddities))]
                return
            part = part[key]

    for _ in range(int(os.environ.get("FUZZ", "200"))):
        any_file.write_bytes(content)
        rewrite(any_file, change)
        try:
            model = load_model(any_file)
        except ValueError as error:
            assert "damaged" in str(error) or "newer" in str(error)
        else:
            with np.errstate(all="ignore"):
                assert len(results(model)[0]) == 8
