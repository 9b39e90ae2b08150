import numpy as np
import pandas as pd
import pytest

from goodshape.data.table import to_table
from goodshape.tables.read import read_table

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame({
    "größe": RNG.normal(size=40).round(4),
    "load": RNG.uniform(500, 3000, 40).round(1),
    "coat": RNG.choice(["None", "zinc", "NA"], 40),
    "count": RNG.integers(0, 9, 40),
})  # fmt: skip


def lines(**options):
    return CLEAN.to_csv(index=False, **options).splitlines()


def joined(rows, encoding="utf-8", end="\n"):
    return end.join([*rows, ""]).encode(encoding)


VARIANTS = {
    "plain": joined(lines()),
    "semicolons and decimal commas": joined(lines(sep=";", decimal=","), "cp1252", "\r\n"),
    "quoted decimal commas": joined(lines(decimal=",")),
    "tabs in UTF-16": joined(lines(sep="\t", decimal=","), "utf-16"),
    "a mark": joined(lines(), "utf-8-sig", "\r"),
    "aligned": CLEAN.to_string(index=False).encode(),
    "spaces and decimal commas": joined(lines(sep=" ", decimal=",")),
    "title": joined(["Trial 3, March", "", *lines()]),
    "padded title": joined(["Trial 3;;;", ";;;", *lines(sep=";")]),
    "units": joined([lines()[0], "mm,kN,,-", *lines()[1:]]),
    "empty rows": joined([*lines()[:5], "", ",,,", *lines()[5:], ",,,"]),
    "trailing separators": joined(f"{line},," for line in lines()),
    "trailing in the data alone": joined([lines()[0], *(f"{line}," for line in lines()[1:])]),
    "stray spaces": joined(line.replace(",", " , ") for line in lines()),
    "thousands": CLEAN.assign(load=CLEAN.load.map("{:,}".format)).to_csv(index=False).encode(),
}


def assert_clean(frame):
    assert list(frame) == list(CLEAN)
    assert to_table(frame).categories == to_table(CLEAN).categories
    np.testing.assert_array_equal(to_table(frame).values, to_table(CLEAN).values)


@pytest.mark.parametrize("name", VARIANTS)
def test_text_variants_give_the_same_table(name, tmp_path):
    (tmp_path / "t.csv").write_bytes(VARIANTS[name])
    assert_clean(read_table(tmp_path / "t.csv"))


def test_workbooks_and_parquet(tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN[:2].to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2)
    assert_clean(read_table(tmp_path / "t.xlsx", sheet="data"))
    with pytest.raises(ValueError, match="--sheet: Notes, Data"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4\n5,6\n", "no row of column names"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has more cells"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", "Row 3 lacks a cell"),
        ("a\tb\n1,234\t1\n5,678\t2\n", "decimals or thousands"),
        ("a,a\n1,2\n", "more than one column"),
        ("a,b\n" + "".join(f"{n % 20}%,1\n" for n in range(60)), "should hold numbers"),
    ],
)
def test_what_is_unclear_is_refused(text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        to_table(read_table(tmp_path / "t.csv"))
