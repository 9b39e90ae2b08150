"""Invented values in the layouts that instruments and services write."""

import numpy as np
import pandas as pd
import pytest

from goodshape.tables.read import read_table, remarks_on

# Each has the text above the data, a row's format, the text below, and the names of a, b and y.
FILES = {
    "TOA5, as wide as its first line": (
        '"TOA5","Mast","CR1000","E4668","CR1000.Std.32","CPU:met.CR1","24006","Hourly"\n'
        '"TIMESTAMP","RECORD","Batt","T","RH","WS","WD","Rain"\n'
        '"TS","RN","Volts","Deg C","%","meters/second","degrees","mm"\n'
        '"","","Min","Avg","Smp","WVc","WVc","Tot"\n',
        '"2020-01-01 00:00:00",{i},{a},{b},{y},"NAN",3,0', "", "Batt|T|RH",
    ),
    "BioLogic": (
        "EC-Lab ASCII FILE\nNb header lines : 70   \n\nCyclic Voltammetry\n\nRun on channel : 1\n"
        "Ewe ctrl range : min = -10,00 V, max = 10,00 V\n"
        + "".join(f"Ei{n} (V)            0,000               0,500   \n" for n in range(60))
        + "\nmode\tox/red\ttime/s\tEwe/V\t<I>/mA\t\n",
        "2\t1\t{A}E+000\t{B}\t{Y}", "", "time/s|Ewe/V|<I>/mA",
    ),
    "Gamry": (
        "EXPLAIN\nTAG\tCV\nTITLE\tLABEL\tCyclic Voltammetry\tTest &Identifier\n"
        "DATE\tLABEL\t3/6/2019\tDate\nNOTES\tNOTES\t1\t&Notes...\n\t\n"
        + "".join(f"V{n}\tQUANT\t5.0E-001\tLimit {n} (V)\n" for n in range(20))
        + "OCVCURVE\tTABLE\t2\n\tPt\tT\tVf\tVm\tOver\n\t#\ts\tV vs. Ref.\tV\tbits\n"
        "\t0\t0.25\t0.1\t0.1\t..........a\n\t1\t0.5\t0.1\t0.1\t..........a\n"
        "EOC\tQUANT\t0.1\tOpen Circuit (V)\nCURVE1\tTABLE\n"
        "\tPt\tT\tVf\tIm\tVu\tOver\n\t#\ts\tV vs. Ref.\tA\tV\tbits\n",
        "\t{i}\t{a}\t{b}\t{y}\t0.0E+000\t...........", "EXPERIMENTABORTED\tTOGGLE\tT\tAborted\n",
        "T|Vf|Im",
    ),
    "CHI": (
        "Feb. 3, 2021   14:22:01\nCyclic Voltammetry\nFile: c:\\a.bin\nHeader: \nNote: \n\n"
        + "".join(f"Init E{n} (V) = 0.{n}\n" for n in range(30))
        + "\nSegment 1:\nEp = 0.2V\n\nPotential/V, Current/A, Charge/C\n\n",
        "{a}, {b}, {y}", "", "Potential/V|Current/A|Charge/C",
    ),
    "LabVIEW": (
        "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDecimal_Separator\t,\n"
        "Date\t2013/02/19\nTime\t09:51:40,72\n***End_of_Header***\t\n\t\nChannels\t2\t\t\n"
        "Samples\t9\t9\t\nDate\t2013/02/19\t2013/02/19\t\nTime\t09:51:40,7\t09:51:40,7\t\n"
        "Y_Unit_Label\tg\tm/s^2\t\nX_Dimension\tTime\tTime\t\nX0\t0,0E+0\t0,0E+0\t\n"
        "Delta_X\t3,9E-5\t3,9E-5\t\n***End_of_Header***\t\t\t\nX_Value\tForce\tSpeed\tComment\n",
        "{A}\t{B}\t{Y}", "", "X_Value|Force|Speed",
    ),
    "HOBO": (
        '"Plot Title: 2045"\n"#","Date Time, GMT-04:00","Temp, °F (LGR S/N: 1)","RH, %",'
        '"Lux","Coupler Attached (LGR S/N: 1)","Stopped","End Of File"\n',
        "{i},06/01/19 01:00:00 PM,{a},{b},{y}", "", "Temp, °F (LGR S/N: 1)|RH, %|Lux",
    ),
    "NASA POWER": (
        "-BEGIN HEADER-\nDates (month/day/year): 01/01/2020 through 01/31/2020\n"
        "Location: Latitude  45.0   Longitude 7.0\nT2M     Temperature at 2 Meters (C)\n"
        "-END HEADER-\nYEAR,DOY,T2M,RH,WS\n",
        "2020,{i},{a},{b},{y}", "", "T2M|RH|WS",
    ),
    "Met Office": (
        "Oxford\nLocation: 450900E 207200N, Lat 51.761 Lon -1.262, 63 metres amsl\n"
        "Estimated data is marked with a * after the value.\n"
        "Missing data (more than 2 days missing in month) is marked by  ---.\n"
        "   yyyy  mm   tmax    tmin      af    rain     sun\n"
        "              degC    degC    days      mm   hours\n",
        "   1853  {i}   {a}*    {b}    4    {y}     ---", "Site closed\n", "tmax|tmin|rain",
    ),
    "BADC": (
        "Conventions,G,BADC-CSV,1\ntitle,G,uk-daily\nlong_name,a,first,degC\ntype,a,float\n"
        "height,G,63,m\ndata\nob_time,id_type,a,b,y\n",
        "2020-01-01 09:00:00,DCNN,{a},{b},{y}", "end data\n", "a|b|y",
    ),
    "KNMI": (
        "# BRON: KNMI\n# STN      LON(east)   LAT(north)     ALT(m)  NAME\n"
        "# 260:         5.180       52.100       1.90  De Bilt\n"
        "# TG = Etmaalgemiddelde, in 0.1 graden; daily mean\n#\n"
        "# STN,YYYYMMDD,   TG,   TN,   SQ,   TX\n#\n",
        "  260,20200101,  {a},  {b},     ,  {y}", "", "TG|TN|TX",
    ),
    "DWD": (
        "STATIONS_ID;MESS_DATUM;QN_3;  FX;  FM; RSK;eor\n",
        "        433;20200101;   10;  {a};  {b};  {y};eor", "\x1a", "FX|FM|RSK",
    ),
    "NOAA buoy": (
        "#YY  MM DD hh mm WSPD GST  WVHT\n#yr  mo dy hr mn m/s  m/s     m\n",
        "2020 01 01 00 {i} {a}  {b}  {y}", "", "WSPD|GST|WVHT",
    ),
    "NOAA gases": (
        "# Use of the data\n# is free, if you cite it\n#\n# year  month  mean  trend  unc\n",
        "  1980   {i}   {a}   {b}\t{y}", "", "mean|trend|unc",
    ),
    "NASA Ames": (
        "Rig 3\nname,a,b,y\n-,degC,hPa,%\n*** End of header ***\n", "s{i},{a},{b},{y}",
        "Mean,1.5,2.5,3.5\nSD,1,1,1\n", "a|b|y",
    ),
    "PVGIS": (
        "Latitude (decimal degrees):\t45.000\nElevation (m):\t250\nmonth,year\n"
        + "".join(f"{n},2007\n" for n in range(1, 13)) + "time(UTC),T2m,RH,G(h)\n",
        "20070101:0010,{a},{b},{y}",
        "\nT2m: 2-m air temperature (degree Celsius)\n\nPVGIS (c), 2020\n",
        "T2m|RH|G(h)",
    ),
    "write.table": ('"a" "b" "kind" "y"\n', '"{i}" {a} {b} "bare steel" {y}', "", "a|b|y"),
    "write.csv2": ('"";"a";"b";"y"\n', '"{i}";{A};{B};{Y}', "", "a|b|y"),
    "Tektronix": (
        "Model,MSO2024\nFirmware Version,1.2\n\n"
        + "".join(f"Setting {n},0.5,0.5\n" for n in range(14)) + ",,\nLabel,,\nTIME,CH1,CH2\n",
        "{a},{b},{y}", "", "TIME|CH1|CH2",
    ),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n", "+{a}E+00,{b},{y}", "", "x-axis|1|2"),
    "Rigol": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-6.0e-03,1.0e-05\n", "{a},{b},{y},", "",
        "X|CH1|CH2",
    ),
    "COMSOL": ("% Model: a.mph\n% Nodes: 9\n% x      y      T\n", "{a}   {b}   {y}", "", "x|y|T"),
    "comments of as many words": ("# made by Smith\n# a b y\n", "{a} {b} {y}", "", "a|b|y"),
    "a counter named #": ("#,a,b,y,Event\n", "{i},{a},{b},{y}", "", "a|b|y"),
    "spectra": ("sample,400,410,420\n", "s{i},{a},{b},{y}", "", "400|410|420"),
    "statistics under the names": (
        "run,a,b,y\nMin,1,1,3\nMax,9,9,27\n", "{i},{a},{b},{y}", "", "a|b|y",
    ),
    "stray commas": ("Rig 3,,\na;b;y,,\n", "{a};{b};{y},,", "", "a|b|y"),
    "a dotted time": ("day;time;a;b;y\n", "01.02.2024;10.{i:02};{A};{B};{Y}", "", "a|b|y"),
    "Markdown": ("| a | b | y |\n|---|---|---|\n", "| {a} | {b} | {y} |", "", "a|b|y"),
    "an open quotation mark": ('"3 inch pipe\na,b,y\n', "{a},{b},{y}", "", "a|b|y"),
}  # fmt: skip


def values(n, seed=0):
    return np.random.default_rng(seed).uniform(1, 9, (n, 3)).round(2)


def read(tmp_path, text, **options):
    (tmp_path / "t.txt").write_text(text, encoding="utf-8")
    return read_table(tmp_path / "t.txt", **options)


def body(form, rows):
    def line(i, row):
        cells = dict(zip("aby", map(str, row), strict=True))
        return form.format(
            i=i, **cells, **{k.upper(): v.replace(".", ",") for k, v in cells.items()}
        )

    return "".join(f"{line(i, row)}\n" for i, row in enumerate(rows, 1))


@pytest.mark.parametrize("n", [12, 400])
@pytest.mark.parametrize("name", FILES)
def test_instruments_and_services(name, n, tmp_path):
    above, form, below, names = FILES[name]
    frame = read(tmp_path, above + body(form, values(n)) + below)
    np.testing.assert_array_equal(frame[names.split("|")], values(n))
    assert list(frame.index) == list(np.arange(n) + above.count("\n") + 1)


@pytest.mark.parametrize("seed", range(150))
def test_composed_layouts(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def some(*blocks):
        return [line for block in blocks if rng.random() < 0.4 for line in block]

    separator, n = rng.choice([",", ";", "\t", "|"]), rng.choice([15, 60, 300])
    table = pd.DataFrame(values(n, seed), columns=["speed", "load", "wear"])
    table = table.mask(rng.random(table.shape) < [0, *rng.choice([0, 0.2], 2)])
    if rng.random() < 0.5:
        table.insert(rng.integers(4), "coat", rng.choice(["zinc", "bare steel"], n))
    decimal = rng.choice([".", "." if separator == "," else ","])
    header, *data = table.to_csv(sep=separator, decimal=decimal, index=False).splitlines()
    width = table.shape[1]
    lines = [
        *some(["Trial 3 of the rig"], [f"Setting {k}~{k}" for k in range(rng.integers(80))], [""]),
        *some(["month~year", "1~2018", "2~2007"], ["Operator: A. N. Other"], [""]),
        rng.choice(["", "# "]) + header,
        *some(["~".join(["m/s", "kN", "[um]", "-"][:width])], ["~".join(["Avg"] * width)]),
        *some(["End of header"], [""]),
        *data[:9], *some([""], ["# restarted"]), *data[9:],
        *some(["~".join(["Total", *["99"] * (width - 1)])], ["", "load: in kN~as set"], ["END"]),
    ]  # fmt: skip
    padding = rng.choice(["", "~", "~~~", ",,"])
    frame = read(tmp_path, "".join(f"{line}{padding}\n" for line in lines).replace("~", separator))
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), table, check_dtype=False)


@pytest.mark.parametrize("row", [0, 1, 150, 299])
@pytest.mark.parametrize("line", ["1,off,2", "off,1,2", "1,off,off", "1,2", "NA,NA,NA", ",,3"])
def test_a_flawed_row_is_kept(line, row, tmp_path):
    lines = body("{a},{b},{y}", values(300)).splitlines()
    lines[row] = line
    frame = read(tmp_path, "\n".join(["a,b,y", *lines]))
    assert (list(frame), len(frame), frame.attrs["skipped"]) == (["a", "b", "y"], 300, [])


def test_what_is_skipped_is_said(tmp_path):
    text = "Rig\na,b\nV,mm\n1,2\n3,4\nrestarted\n\n5,6\nTotal,12\n"
    assert read(tmp_path, text).attrs["skipped"] == [
        "1 line(s) above the header",
        "1 line(s) under the header (row 3: 'V, mm')",
        "1 line(s) among the data (row 6: 'restarted')",
        "1 line(s) below the data (row 9: 'Total, 12')",
        "1 empty row(s)",
    ]


@pytest.mark.parametrize("gap", ["", "\n", "Second run\n"])
def test_the_larger_table_is_read_and_the_other_offered(gap, tmp_path):
    first, second = (body("{a},{b},{y}", values(n)) for n in (200, 300))
    text = f"a,b,y\n{first}{gap}p,q,r\n{second}"
    frame = read(tmp_path, text)
    assert (list(frame), len(frame)) == (["p", "q", "r"], 300)
    assert (
        "table 1 (200 row(s) of a, b, y), and read table 2; --table" in frame.attrs["skipped"][-1]
    )
    np.testing.assert_array_equal(read(tmp_path, text, table=1), values(200))
    with pytest.raises(ValueError, match="no table 3"):
        read(tmp_path, text, table=3)
    assert len(read(tmp_path, text.replace("p,q,r", "a,b,y"))) == 500


def test_segments_with_their_own_preambles_are_joined(tmp_path):
    above = "Channels\t2\t\t\nSamples\t9\t9\t\nX0\t0.0\t0.0\t\nX_Value\tF\tS\tComment\n"
    segments = (
        above + body("{a}\t{b}\t{y}", rows) + "\n" for rows in np.split(values(200), [50, 150])
    )
    np.testing.assert_array_equal(read(tmp_path, "".join(segments)).iloc[:, :3], values(200))


def test_remarks_after_aligned_rows(tmp_path):
    frame = read(tmp_path, "a b y\n" + body("{a} {b} {y}", values(60)) + "1 2 3 Provisional\n" * 3)
    assert frame.shape == (63, 3)
    assert "Provisional" in frame.attrs["skipped"][0]


@pytest.mark.parametrize(
    "text",
    [
        "a\n1\n2\n", "a b\n1.5\n2.5\n", "kind\nbare steel\nzinc\n", "a,b\n", "a,b\n1,2\n",
        "p,q\nx,y\nx,z\nw,y\n", "p,q\nx,y\n", "id,y\ns1,off\ns2,3\ns3,4\n", "a,b\nx,\ny,2\nz,\n",
        "doors,size\nmore,big\nmore,low\n2,big\n4,low\n2,low\nmore,big\n", "name,y\nAl,1\nMax,2\n",
        'a,"b\nc",d\n1,"x\ny",2\n3,z,4\n', "# of runs,% fat\n1,2\n", "a,b,c\n1,,\n2,,\n3,4,5\n",
        "a,b\nx y,\nz,2\nx w,\nq,3\n", "a,b,c\nx,y,1\nx,z,\nw,y,2\n", "a,b\n,\n1,\n",
        "V\n1\n", "p,q\nx,y\n,y\nz,z\nz,z\nz,z\n", "id,t,y\ns1,p,\ns2,q,\ns3,r,1\n",
    ],
)  # fmt: skip
def test_small_plain_tables_read_as_in_pandas(text, tmp_path):
    frame = read(tmp_path, text)
    expected = pd.read_csv(tmp_path / "t.txt").dropna(how="all")
    expected = expected.rename(columns=lambda name: " ".join(name.split()))
    assert (list(frame), frame.count().tolist()) == (list(expected), expected.count().tolist())
    assert len(frame) == len(expected)


@pytest.mark.parametrize(
    ("last", "n_rows", "said"),
    [
        ("21,42,70", 6, "Skipped row 8, which holds the sums"),
        (",42,70.01", 6, "Skipped row 8, which holds the sums"),
        ("7,42,70", 7, "Row 8 holds sums"),
        (",,70", 7, "Row 8 holds sums"),
        ("3.5,7,11.67", 7, "Row 8 holds means"),
        ("3.5,7,12", 7, ""),
    ],
)
def test_totals_without_a_label_are_skipped_or_doubted(last, n_rows, said, tmp_path):
    frame = read(tmp_path, f"a,b,y\n1,2,5\n2,4,9\n3,6,8\n4,8,17\n5,10,11\n6,12,20\n{last}\n")
    remarks = " ".join(remarks_on(frame))
    assert len(frame) == n_rows and remarks.startswith(said) and bool(remarks) == bool(said)


def test_the_centre_of_a_design_is_no_total(tmp_path):
    assert len(read(tmp_path, "a,b\n-1,-1\n-1,1\n1,-1\n1,1\n0,0\n0,0\n")) == 6


@pytest.mark.parametrize("heights", [(9, 9), (9, 4), (4, 9), (300, 120), (120, 300)])
@pytest.mark.parametrize("right", ["p,q", "a,b"])
def test_tables_side_by_side_are_offered(heights, right, tmp_path):
    rows = (
        ",,".join(f"{i}.5,{i * i + k}" if i < n else "," for k, n in enumerate(heights))
        for i in range(max(heights))
    )
    (path := tmp_path / "two.csv").write_text("\n".join([f"a,b,,{right}", *rows]))
    frame = read_table(path)
    assert list(frame) == list(dict.fromkeys(f"a,b,{right}".split(",")))
    assert "table 2 (columns 4 to 5" in " ".join(remarks_on(frame))
    for k, height in enumerate(heights):
        part = read_table(path, table=k + 1)
        assert part.to_numpy().tolist() == [[i + 0.5, i * i + k] for i in range(height)]
