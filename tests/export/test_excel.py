import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from export import handmade
from export.cases import cases, predict, with_texts
from numpy.testing import assert_allclose

from goodshape.export import excel, export_model
from goodshape.export.excel_steps import _FORMULAS
from goodshape.export.recorder import ELEMENTWISE

needs_soffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
NAMES = ["regressor", "classifier", "linear", "autoencoder", "one_input"]
# In both Excel 2010 and LibreOffice.
FUNCTIONS = """ABS ASINH CHOOSE COS COSH COUNTIF EXACT EXP IF IFERROR INDEX ISERR ISNA ISNUMBER LN
MATCH MAX MIN NA OR ROW ROWS SIGN SIN SINH SQRT SUM SUMPRODUCT TANH TRIM VALUE"""


def read(path, model):
    """The stored inputs, their checks, the overall check, the outputs, and the last cell."""
    sheet = openpyxl.load_workbook(path, read_only=True, data_only=True)["Model"]
    rows = list(sheet.iter_rows(min_row=5, max_col=5, values_only=True))
    n, values = len(model.inputs.names), [row[1] for row in rows]
    outputs = values[n + 4 :][: len(model.outputs.names)]
    return values[:n], [row[4] for row in rows[:n]], values[n + 1], outputs, values[-1]


def cells(model, row):
    return [
        None if np.isnan(x) else (*known, "new")[int(x)] if known else x
        for x, known in zip(row.tolist(), model.inputs.categories, strict=True)
    ]


def recalculated(folder, trials):
    """`read` for each model and its input cells. openpyxl drops the stored values."""
    paths = [folder / f"{k}.xlsx" for k in range(len(trials))]
    for path, (model, inputs) in zip(paths, trials, strict=True):
        export_model(model, path)
        book = openpyxl.load_workbook(path)
        for row, value in enumerate(inputs, 5):
            book["Model"].cell(row, 2).value = value
        book.save(path)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", *paths]
    subprocess.run(command, cwd=folder, check=True, timeout=300, capture_output=True)
    return [read(folder / "out" / p.name, m) for p, (m, _) in zip(paths, trials, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_stored_values_match_predict(name, tmp_path):
    model = cases()[name][0]
    export_model(model, tmp_path / "net.xlsx")
    inputs, checks, overall, outputs, last = read(tmp_path / "net.xlsx", model)
    pairs = zip(inputs, model.inputs.categories, strict=True)
    (expected,) = predict(model, np.array([[c.index(x) if c else x for x, c in pairs]], float))
    assert_allclose(outputs, expected, rtol=1e-11, atol=1e-11)
    assert (set(checks), overall) == ({"in range"}, "yes")
    assert model.labels is None or last == model.labels[expected.argmax()]


@needs_soffice
def test_libreoffice_matches_predict_after_the_inputs_change(tmp_path):
    regressor, rows = cases()["regressor"]
    held = np.flatnonzero(predict(regressor, rows)[:, 1] == 0)[0]
    chosen = {"regressor": [0, 1, 2, 3, 5, held], "classifier": [4, -1], "one_input": [1, 2, 3]}
    pairs = [(cases()[name][0], cases()[name][1][k]) for name in chosen for k in chosen[name]]
    pairs.append((cases()["autoencoder"][0], cases()["autoencoder"][1][0]))
    trials = [(model, cells(model, row)) for model, row in pairs]
    for categories, code in ((("A", "a"), 1), (("a*", "ab"), 1), (("03", "3"), 1)):
        pairs.append((with_texts(regressor, "x", categories), np.array([1, 2, code, 3.0])))
        trials.append((pairs[-1][0], [1, "2", 3 if "3" in categories else categories[code], 3]))
    *found, text = recalculated(tmp_path, [*trials, (regressor, ["abc", 1, "a", 3])])

    for (model, row), (_, _, _, outputs, last) in zip(pairs, found, strict=True):
        (expected,) = predict(model, row[None])
        assert_allclose(outputs, expected, rtol=1e-9, atol=1e-9)
        assert model.labels is None or last == model.labels[expected.argmax()]
    checks = [found[k][1][column] for k, column in enumerate([0, 2, 2, 1, 0])]
    assert checks == ["missing", "unseen category", "missing", "outside the data", "missing"]
    assert (found[3][2], found[-1][2]) == ("no", "yes")
    assert (text[1][0], text[3]) == ("not a number", ["#VALUE!"] * 3)


def test_formulas_are_short_and_use_common_functions(tmp_path):
    assert set(ELEMENTWISE) <= set(_FORMULAS)
    export_model(handmade.classifier(n_sines=600), tmp_path / "net.xlsx")
    book = openpyxl.load_workbook(tmp_path / "net.xlsx")
    formulas = [c.value for sheet in book for row in sheet for c in row if c.data_type == "f"]
    assert max(map(len, formulas)) < 300 and max(each.count("(") for each in formulas) < 20
    assert set(re.findall(r"([\w.]+)\(", " ".join(formulas))) <= set(FUNCTIONS.split())


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "<r>a & b</r>", "mailto:a", "007", "σ\n'\""])
def test_names_stay_text_and_categories_are_a_list(text, tmp_path):
    export_model(with_texts(handmade.classifier(), text, (text, "b")), tmp_path / "net.xlsx")
    book = openpyxl.load_workbook(tmp_path / "net.xlsx")
    sheet = book["Model"]
    for cell in (sheet["A5"], sheet["B7"], sheet["A13"], book["Categories"]["A2"]):
        assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)
    (choice,) = sheet.data_validations.dataValidation
    assert (str(choice.sqref), choice.formula1) == ("B7", "Categories!$A$2:$A$3")
    assert (sheet["C6"].value, sheet["D6"].value) == (0, 100)


@pytest.mark.parametrize(
    ("sizes", "cause"), [({"width": 700}, f"{excel.MAX_WEIGHTS:,}"), ({"n_sines": 16_383}, "layer")]
)
def test_a_model_too_large_is_told_to_use_max_weights(sizes, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{cause}.*max_weights"):
        export_model(handmade.classifier(**sizes), tmp_path / "net.xlsx")
    assert not list(tmp_path.iterdir())
