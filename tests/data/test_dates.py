"""Expected values come from Python's own `datetime`."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from goodshape.data.dataset import make_dataset, numeric_targets
from goodshape.data.folds import find_clusters
from goodshape.data.table import to_table, to_table_like

EPOCH = dt.datetime(1970, 1, 1)
MOMENTS = [dt.datetime(2023, 12, 20) + k * dt.timedelta(hours=37, seconds=671) for k in range(60)]


def seconds(moments):
    return [(each - EPOCH).total_seconds() for each in moments]


def read(cells, **others):
    return to_table(pd.DataFrame({"when": cells, **others}))


def same_parts(ours, theirs):
    return pd.factorize(ours)[0].tolist() == pd.factorize(np.asarray(theirs))[0].tolist()


def again(table, cells):
    return to_table_like(pd.DataFrame({"when": cells}), table).values[:, 0].tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H.%M.%S",
        "%d.%m.%y",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d %B %Y, %I %p",
        "%Y-%m",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%dT%H%M%SZ",
        "%b %Y",
        "%m/%Y",
        "%y-%m-%d %H:%M",
    ],
)
def test_text_dates(form):
    texts = [each.strftime(form) for each in MOMENTS]
    expected = seconds(dt.datetime.strptime(each, form) for each in texts)
    np.testing.assert_array_equal(read([*texts, None, "NA"]).values[:, 0], expected + [np.nan] * 2)


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%H.%M.%S", "%I:%M %p", "%I%p", "%M:%S.%f"])
def test_text_times(form):
    texts = [each.strftime(form) for each in MOMENTS]
    expected = [dt.datetime.strptime(each, form) - dt.datetime(1900, 1, 1) for each in texts]
    table = read(texts)
    assert table.dates[0].timestamps(table.values[:, 0]).tolist() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1:10", "1:20", "1:50"],
        ["70:30", "50:50"],
        ["1.2.3", "1.4.0", "2.0.1"],
        ["May", "June"],
        ["12-34-56", "98-76-54"],
        pd.Categorical(["2024-01-01", "2024-01-02"]),
    ],
)
def test_lookalikes_stay_categories(cells):
    assert read(cells).text_names == ["when"]


def test_typed_dates():
    days = pd.date_range("2024-02-27", periods=5)
    expected = seconds(days.to_pydatetime())
    arrow = pd.Series(days.date, dtype="date32[pyarrow]")
    for cells in (
        days,
        days.as_unit("s"),
        days.date,
        days.to_period("D"),
        arrow,
        days.astype(object),
    ):
        assert read(cells).values[:, 0].tolist() == expected
    array = to_table(days.to_numpy().astype("M8[D]")[:, None])
    assert array.values[:, 0].tolist() == expected and array.dates and not array.named
    mixed = np.array([[day, 1.5] for day in days.date], object)
    assert to_table_like(mixed, to_table(mixed)).values.tolist() == [[s, 1.5] for s in expected]
    spans = pd.to_timedelta([90, 200_000, -5], "s")
    for cells in (spans, spans.astype(str), pd.Series(spans.to_pytimedelta(), dtype=object)):
        assert read(cells).values[:, 0].tolist() == [90, 200_000, -5]
    assert read([dt.time(1, 30), dt.time(0, 0, 1, 500_000)]).values[:, 0].tolist() == [5400, 1.5]


def test_time_zones():
    local = pd.date_range("2024-03-30", periods=6, freq="12h", tz="Europe/Berlin")
    table, expected = read(local), [each.timestamp() for each in local.to_pydatetime()]
    assert table.values[:, 0].tolist() == read(local.astype(str)).values[:, 0].tolist() == expected
    for cells in (local.tz_convert("Asia/Tokyo"), local.tz_localize(None), local.astype(str)):
        assert again(table, cells) == expected
    assert table.dates[0].text(expected[0]) == "2024-03-30 00:00:00+01:00"
    assert read(["2024-03-30T01:00-05:30"]).dates[0].text(0) == "1969-12-31 18:30:00-05:30"
    naive = read(local.tz_localize(None))
    assert again(naive, local) == naive.values[:, 0].tolist()


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_rows_tell_day_from_month(form):
    hours = pd.date_range("2004-03-10 10:00", periods=50, freq="h")
    apart = read(hours.strftime(form), time=hours.strftime("%H.%M.%S"))
    assert apart.instants().tolist() == seconds(hours)
    months = pd.date_range("2020-01-01", periods=30, freq="MS")
    scattered = pd.to_datetime(
        ["2020-01-09", "2020-02-03", "2020-05-11", "2020-06-02", "2020-09-07"]
    )
    for days in (months, months[np.random.default_rng(0).permutation(30)], scattered):
        table = read(days.strftime(form))
        assert table.values[:, 0].tolist() == seconds(days)
        assert again(table, [dt.date(2021, 3, 4).strftime(form)]) == seconds(
            [dt.datetime(2021, 3, 4)]
        )


def test_an_open_order_is_said():
    frame = pd.DataFrame({"when": [f"{day:02}/03/2024" for day in range(1, 13)]})
    with pytest.raises(ValueError, match=r"'when', day and month cannot be told apart.*01/03/2024"):
        to_table(frame)
    assert to_table(frame, date_order="mdy").values[1, 0] == seconds([dt.datetime(2024, 2, 3)])[0]
    one_day = read([f"04/03/2024 {hour}:00" for hour in range(9)])
    assert "nothing tells day from month" in one_day.dates[0].reading
    assert again(one_day, ["04/13/2024"]) == seconds([dt.datetime(2024, 4, 13)])
    with pytest.raises(ValueError, match="cannot be told apart"):
        again(read(MOMENTS), ["04/03/2024"])


def test_a_bad_cell_is_named():
    texts = [each.strftime("%d/%m/%Y") for each in MOMENTS]
    for stray in ("31/02/2024", "soon"):
        with pytest.raises(ValueError, match=f"'when' should hold dates.*row 60 has '{stray}'"):
            read([*texts, stray])
    for cells in (["03/25/2024"], [20240301]):
        with pytest.raises(ValueError, match="with the day first, but row 0"):
            again(read(texts), cells)
    with pytest.raises(ValueError, match="target 'when' holds dates"):
        numeric_targets(pd.Series(texts, name="when"))


def test_dates_make_shuffled_rows_a_series():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=70).repeat(3)[rng.permutation(210)]
    frame, y = pd.DataFrame({"day": days, "x": rng.normal(size=210)}), rng.normal(size=210)
    found = find_clusters(make_dataset(frame, numeric_targets(y)))
    assert found.kind == "series"
    assert same_parts(found.numbers, (days.day_of_year - 1) // 7)
    durations = frame.assign(day=pd.to_timedelta(rng.uniform(0, 5, 210), "h"))
    assert find_clusters(make_dataset(durations, numeric_targets(y))) is None
    clock = frame.assign(day=pd.date_range("23:00", periods=210, freq="min").strftime("%H:%M"))
    found = find_clusters(make_dataset(clock, numeric_targets(y)))
    assert same_parts(found.numbers, np.arange(210) // 21)


def test_rows_indexed_by_dates_are_called_so():
    table = to_table(pd.DataFrame({"x": [1.0]}, pd.to_datetime(["2024-05-06 07:08"]).as_unit("ns")))
    assert table.labels_of(np.array([0])) == ["2024-05-06 07:08:00"]


@pytest.mark.parametrize("cells", [["2024-01-25"], ["25/01/2024"], ["10:00:00"]])
def test_no_rows_and_empty_cells(cells):
    table = read(cells)
    assert again(table, pd.Series(cells)[:0]) == []
    for empty in (None, np.nan, pd.NaT, ""):
        assert np.isnan(again(table, [empty])).all()
