"""The slices of a DICOM series, coded in groups."""

import json
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pydicom
import pytest
from numpy.testing import assert_array_equal
from specimens import DEEP, dicom, snapshot

from goodshape.codec import decompress
from goodshape.codec.archive import folders, packing, series, whole_files
from goodshape.codec.container import join_sections, seal, split_sections

SLICE = DEEP[:24, :28]
AXIAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1]


def write(name, z, pixels=None, orientation=AXIAL, **tags):
    place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": orientation}
    dicom(f"in/{name}", SLICE + z if pixels is None else pixels, 12, **place, **tags)


def stored(folder="out"):
    """The members of each .gsi file."""
    found = {}
    for path in sorted(Path(folder).glob("*.gsi")):
        manifest = json.loads(zlib.decompress(split_sections(path.read_bytes()[6:-4])[0]))
        found[path.name] = "".join(each["name"] for each in manifest["members"])
    return found


def contents(folder):
    return {each.name: each.read_bytes() for each in Path(folder).iterdir()}


def restored(run, *arguments):
    shutil.rmtree("back", ignore_errors=True)
    done = run("decompress", *(arguments or ["out"]), "-o", "back")
    assert done.code == 0, done.err
    return contents("back")


@pytest.fixture
def scan(run, monkeypatch):
    """Slices a to f, which make two groups."""
    monkeypatch.setattr(series, "MAX_GROUP_SLICES", 4)
    Path("in").mkdir()
    for z, name in enumerate("abcdef"):
        write(name, z)
    return contents("in")


def test_a_series_comes_back_the_same(run, scan):
    Path("in/b").chmod(0o600)
    os.utime("in/c", ns=(10**18, 10**18))
    for z, name in enumerate(("x" * 255, "\udcff", "a.group.gsi")):
        write(name, z, SeriesInstanceUID="1.2.4")
    before, done = snapshot("in"), run("compress", "in", "-o", "out", "--json")
    assert {"abc", "def"} < set(stored().values())
    total = sum(each.stat().st_size for each in Path("out").glob("*.gsi"))
    assert sum(each["bytes"] for each in json.loads(done.out)) == total
    assert Path("out/a.group2.gsi").stat().st_mode & 0o777 == 0o600
    restored(run)
    assert snapshot("back") == before
    assert run("verify", "out", "--against", "in").code == 0
    Path("in/e").chmod(0o600)
    assert "done before: 9" in run("compress", "in", "-o", "out").err
    assert Path("out/d.group.gsi").stat().st_mode & 0o777 == 0o600


def test_slices_are_ordered_volume_by_volume(run):
    Path("in").mkdir()
    write("localiser", 1, orientation=SAGITTAL, InstanceNumber=0)
    write("small", 0, SLICE[:9])
    write("frames", 0, np.array([SLICE] * 2))
    Path("in/cut").write_bytes(Path("in/small").read_bytes()[:200])
    names = [(time, z, echo) for z in (9, 10) for time in (0, 1) for echo in (1, 2)]
    for i, (time, z, echo) in enumerate(names):
        write(f"{echo}{time}{z}", -z + 20, InstanceNumber=i + 1, EchoNumbers=echo)
    (group,) = series.find_groups(Path("in").iterdir())
    volumes = [f"{echo}{time}{z}" for echo in (1, 2) for time in (0, 1) for z in (10, 9)]
    assert [each.name for each in group] == ["localiser", *volumes]


def test_groups_are_bounded_and_fall_back_on_numbers_and_names(run, monkeypatch):
    monkeypatch.setattr(series, "MAX_GROUP_PIXELS", 4 * SLICE.size)
    for name, number in zip("abcde", (10, 9, 2, 2, 1), strict=True):
        dicom(name, SLICE, InstanceNumber=number)
    groups = series.find_groups(Path().iterdir())
    assert ["".join(each.name for each in group) for group in groups] == ["ec", "dba"]


@pytest.mark.parametrize("options", [["--separate"], ["--psnr", 50]])
def test_slices_can_be_coded_apart(run, scan, options):
    assert run("compress", "in", "-o", "out", *options).code == 0
    assert list(stored()) == [f"{name}.gsi" for name in sorted(scan)]
    assert "done before: 6" in run("compress", "in", "-o", "out", *options).err
    assert run("compress", "in", "-o", "out", "--force").code == 0
    assert list(stored().values()) == ["abc", "def"]


def test_a_bounded_group_keeps_its_padding_and_is_marked_throughout(run):
    Path("in").mkdir()
    noisy = DEEP + np.random.default_rng(0).integers(0, 25, DEEP.shape, np.uint16)
    images = {"a": noisy, "b": np.where(noisy < 900, 0, noisy), "c": noisy * 0}
    for z, (name, pixels) in enumerate({**images, "spare": DEEP | 1 << 15}.items()):
        write(name, z, pixels, PixelPaddingValue=0)
    assert run("compress", "in", "-o", "out", "--max-error", 30).code == 0
    assert stored() == {"a.group.gsi": "abc", "spare.gsi": ""}
    assert restored(run)["spare"] == Path("in/spare").read_bytes()
    for name, pixels in images.items():
        after = pydicom.dcmread(f"back/{name}")
        assert np.abs(after.pixel_array - pixels.astype(int)).max() <= 30
        assert_array_equal(after.pixel_array == 0, pixels == 0)
        assert after.ImageType[0] == "DERIVED"
    assert run("verify", "out", "--against", "in").code == 0


def test_a_bad_slice_falls_out_of_its_group(run, scan):
    os.truncate("in/b", len(scan["b"]) - 100)
    assert "Carried 1" in run("compress", "in", "-o", "out").err
    assert list(stored().values()) == ["ac", "def"]
    assert restored(run) == contents("in")


def test_a_group_that_fails_its_proof_is_coded_apart(run, scan, monkeypatch):
    encode = packing.encode
    monkeypatch.setattr(packing, "encode", lambda x, **rest: encode(x + (x.ndim - 2), **rest))
    assert run("compress", "in", "-o", "out").code == 0
    assert len(stored()) == 6
    assert restored(run) == scan


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_an_interrupted_run_leaves_no_stale_group(run, scan, monkeypatch, force):
    def interrupt(*_):
        raise KeyboardInterrupt

    if force:
        run("compress", "in", "-o", "out")
        write("a", 0, PatientName="Another")
    with monkeypatch.context() as patch:
        patch.setattr(folders.ArchivePlan, "record", interrupt)
        assert run("compress", "in", "-o", "out", "--jobs", 1, *force).code != 0
    write("g", 1)
    done = run("compress", "in", "-o", "out")
    assert (done.code, "done before" in done.err) == (0, True)
    assert sorted("".join(each or "g" for each in stored().values())) == list("abcdefg")
    restored(run)
    assert snapshot("back") == snapshot("in")


def test_a_rerun_loses_no_slice(run, scan):
    run("compress", "in", "-o", "out")
    Path("in/a").unlink()
    write("b", 1, PatientName="Another")
    write("g", 6)
    write("h", 7)
    expected = contents("in") | {"a": scan["a"]}
    assert run("compress", "in", "-o", "out").err.count("exists already") == 1
    assert restored(run) == expected | {"b": scan["b"]}
    assert "compress its folder" in run("compress", "in/b", "-o", "out", "--force").err
    assert run("compress", "in", "-o", "out", "--force").code == 0
    assert sorted(stored().values()) == ["a", "bcd", "efgh"]
    assert restored(run) == expected


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("gone")])
def test_nothing_else_displaces_a_slice(run, scan, make):
    run("compress", "in", "-o", "out")
    Path("in/a").unlink()
    make(Path("in/a"))
    assert "exists already" in run("compress", "in", "-o", "out").err
    assert restored(run) == scan


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 99)])
def test_damage_stays_in_its_group(run, scan, damage):
    run("compress", "in", "-o", "out")
    damage(Path("out/a.group.gsi"))
    for done in (run("verify", "out"), run("decompress", "out", "-o", "back")):
        errors = [line for line in done.err.splitlines() if line.startswith("Error")]
        for name, error in zip("abc", errors, strict=True):
            assert f" {name}: " in error or f"and {name} with it" in error
    assert contents("back") == restored(run, "out", "--only", "[d-f]")
    assert run("compress", "in", "-o", "out", "--force").code == 0
    assert restored(run) == scan


def test_only_the_groups_that_match_are_decoded(run, scan, monkeypatch):
    Path("in/empty").mkdir()
    Path("in/notes").mkdir()
    Path("in/notes/[1]").write_text("kept")
    run("compress", "in", "-o", "out")
    calls, decode = [], whole_files.decode
    monkeypatch.setattr(whole_files, "decode", lambda *given: calls.append(1) or decode(*given))
    assert restored(run, "out", "--only", "a", "--only", "c*") == {x: scan[x] for x in "ac"}
    assert len(calls) == 1
    for i, pattern in enumerate(("notes/", "notes/*", "[1]")):
        assert run("decompress", "out", "-o", i, "--only", pattern).code == 0
        assert set(map(str, snapshot(str(i)))) == {".", "notes", "notes/[1]"}
    assert "matches --only z" in run("decompress", "out", "-o", "no", "--only", "z").err
    assert not Path("no").exists()


def test_a_group_opens_by_itself(run, scan):
    run("compress", "in", "-o", "out")
    group = Path("out/d.group.gsi").rename("alone.gsi")
    assert restored(run, group) == {name: scan[name] for name in "def"}
    assert_array_equal(decompress(group.read_bytes()), [SLICE + z for z in (3, 4, 5)])
    assert "must be a folder" in run("decompress", group, "-o", "one.dcm").err
    assert run("verify", group, "--against", "in/e").code == 0
    assert "no file named a" in run("verify", group, "--against", "in/a").err


@pytest.mark.parametrize(
    ("change", "survivors"),
    [
        ({"name": "../escaped"}, "bc"),
        ({"name": ".."}, "bc"),
        ({"name": "b"}, ""),
        ({"name": ""}, ""),
        ({"residue_bytes": 1 << 40}, ""),
        ({"sha256": "0"}, "bc"),
    ],
)
def test_a_damaged_manifest_gives_no_wrong_file(run, scan, change, survivors):
    run("compress", "in", "-o", "out")
    manifest, *others = split_sections(Path("out/a.group.gsi").read_bytes()[6:-4])
    document = json.loads(zlib.decompress(manifest))
    document["members"][0] |= change
    sections = [zlib.compress(json.dumps(document).encode()), *others]
    Path("bad.gsi").write_bytes(seal(b"F" + join_sections(sections)))
    assert "damaged" in run("decompress", "bad.gsi", "-o", "back").err
    assert contents("back") == {name: scan[name] for name in survivors}
    assert {each.name for each in Path().iterdir()} == {"in", "out", "back", "bad.gsi"}
