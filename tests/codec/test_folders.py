"""Whole folders: the round trip, its proof, reruns, damage and hostile archives."""

import json
import os
import shutil
import stat
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from specimens import DEEP, GREY, dicom, snapshot

from goodshape.codec.archive import folders, packing
from goodshape.codec.archive.listing import Listing
from goodshape.codec.container import join_sections, seal, split_sections

INDEX = ".goodshape-index"


@pytest.fixture
def scans(run):
    for name in ("in/empty", "in/private/deeper", "in/b.gsi", "elsewhere"):
        Path(name).mkdir(parents=True)
    names = ["IM1", "IM1.dcm", ".hidden", "b", "c.DCM", "private/deeper/1.2.3", "x" * 255, "\udcff"]
    for i, name in enumerate(names):
        dicom(f"in/{name}", DEEP + i, SeriesInstanceUID=f"1.2.{i}")
    tifffile.imwrite("in/a.tiff", DEEP)
    assert run("compress", "in/a.tiff", "-o", "in/a.gsi").code == 0
    Image.fromarray(np.dstack([GREY, GREY, GREY // 2])).save("in/colour.png")
    np.save("in/noise.npy", np.random.default_rng(0).integers(0, 256, (40, 40), np.uint8))
    Path("in/cut.dcm").write_bytes(Path("in/IM1").read_bytes()[:3000])
    Path("in/nothing").touch()
    Path("in", INDEX).write_text("a user's own")
    for name, target in (("latest", "IM1"), ("linked", "../elsewhere"), ("broken.gsi", "/no/such")):
        Path("in", name).symlink_to(target)
    for name, mode in (("IM1", 0o600), ("b", 0o555), ("private", 0o700), ("colour.png", 0o640)):
        Path("in", name).chmod(mode)
    for i, path in enumerate([Path("in"), *Path("in").rglob("*")]):
        os.utime(path, ns=(10**18, 10**18 + i * 10**9), follow_symlinks=False)
    return snapshot("in")


def test_a_folder_comes_back_the_same(run, scans):
    done = run("compress", "in", "-o", "out")
    assert done.code == 0
    assert all(part in done.err for part in ("images: 7", "carried unchanged: 8", "links: 3"))
    assert Path("out/colour.png").read_bytes() == Path("in/colour.png").read_bytes()
    assert Path("out/linked").is_symlink()
    for name, mode in (("IM1.gsi", 0o600), (INDEX, 0o600), ("private/deeper/1.2.3.gsi", 0o600)):
        assert stat.S_IMODE(Path("out", name).stat().st_mode) == mode
    shutil.copytree("out", "copy", symlinks=True, copy_function=shutil.copyfile)
    assert run("decompress", "copy", "-o", "back").code == 0
    assert snapshot("back") == snapshot("in") == scans
    assert run("verify", "out").code == run("verify", "out", "--against", "in").code == 0


def test_a_private_folder_stays_private_in_an_open_one(run):
    Path("in").mkdir(0o700)
    dicom("in/a.dcm", DEEP)
    Path("out").mkdir(0o755)
    assert run("compress", "in", "-o", "out").code == 0
    assert not any(path.stat().st_mode & 0o077 for path in Path("out").iterdir())


def test_a_rerun_finishes_the_work_and_replaces_nothing(run, scans, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folders.ArchivePlan, "record", interrupt)
        assert run("compress", "in", "-o", "out", "--jobs", 1).code != 0
    assert "run compress again" in run("verify", "out").err
    assert run("compress", "in", "-o", "out").code == 0
    again = run("compress", "in", "-o", "out", "--json")
    assert all(each.get("skipped") or each["kind"] == "link" for each in json.loads(again.out))
    for _ in range(2):
        assert run("decompress", "out", "-o", "back").code == 0
    assert snapshot("back") == scans
    assert "exists already" in run("compress", "in", "-o", "out", "--psnr", 40).err
    Path("in/c.DCM").write_text("no longer an image")
    assert run("compress", "in", "-o", "out").err.count("exists already") == 1
    assert run("compress", "in", "-o", "out", "--force").code == 0
    assert not Path("out/c.gsi").exists()
    assert run("verify", "out", "--against", "in").code == 0


def test_a_second_folder_can_join_an_archive_inside_it(run):
    for name, pixels in (("one/a.dcm", DEEP), ("two/a.tif", DEEP + 1), ("two/a.gsi", DEEP + 2)):
        Path(name).parent.mkdir(exist_ok=True)
        dicom(name, pixels, SeriesInstanceUID=f"1.{pixels.min()}")
    for name in ("one", "two"):
        assert run("compress", name, "-o", "two/out", "--force").code == 0
    assert run("decompress", "two/out", "-o", "back").code == 0
    assert len(list(Path("back").iterdir())) == 3
    for name in ("one/a.dcm", "two/a.tif", "two/a.gsi"):
        assert Path("back", Path(name).name).read_bytes() == Path(name).read_bytes()
    assert "holds" in run("compress", "one", "-o", "one").err
    assert "is part of" in run("compress", ".", "-o", "one", "--force").err


def test_a_link_does_not_displace_an_archived_image(run):
    Path("in").mkdir()
    dicom("in/a.dcm", DEEP)
    run("compress", "in", "-o", "out")
    Path("in/a.dcm").unlink()
    Path("in/a.dcm").symlink_to("gone")
    assert "exists already" in run("compress", "in", "-o", "out").err
    assert Path("out/a.gsi").exists()


def test_a_file_that_fails_its_proof_is_carried(run, monkeypatch):
    Path("in").mkdir()
    dicom("in/a.dcm", DEEP)
    encode = packing.encode
    monkeypatch.setattr(packing, "encode", lambda words, **rest: encode(words ^ 1, **rest))
    assert "did not come back" in run("compress", "in", "-o", "out").err
    assert Path("out/a.dcm").read_bytes() == Path("in/a.dcm").read_bytes()
    assert run("compress", "in", "-o", "unproved", "--no-verify").code == 0
    assert "damaged" in run("verify", "unproved").err


def test_damage_is_found_and_stops_nothing_else(run, scans):
    run("compress", "in", "-o", "out")
    sections = split_sections(Path("out/IM1.gsi").read_bytes()[6:-4])
    Path("out/IM1.gsi").write_bytes(seal(b"F" + join_sections([b"bad", *sections[1:]])))
    Path("out/colour.png").write_bytes(b"rot")
    Path("out/c.gsi").unlink()
    Path("out/private/deeper", INDEX).write_bytes(b"rot")
    for done in (run("verify", "out"), run("decompress", "out", "-o", "back")):
        assert (done.code, done.err.count("Error")) == (1, 4)
    assert set(scans) - set(snapshot("back")) == set(map(Path, ("IM1", "colour.png", "c.DCM")))


def test_an_altered_index_is_refused_or_read(run, scans):
    run("compress", "in", "-o", "out")
    text, rng = zlib.decompress(Path("out", INDEX).read_bytes()), np.random.default_rng(0)
    for _ in range(100):
        changed = bytearray(text)
        changed[rng.integers(len(text))] = rng.choice(list(b'09-./"e[}'))
        Path("out", INDEX).write_bytes(zlib.compress(changed))
        (listing := Listing(Path("back"))).add([Path("out")])
        assert len(listing.items) + len(listing.failures) >= len(scans) - 4
        assert all(each.resolve().is_relative_to(Path("back").resolve()) for each in listing.items)


def test_verify_finds_each_difference_from_the_originals(run, scans):
    run("compress", "in", "-o", "out")
    dicom("in/IM1", DEEP, PatientName="Another")
    Path("in/nothing").write_text("something")
    Path("in/private/new").touch()
    Path("in/a.tiff").unlink()
    done = run("verify", "out", "--against", "in")
    assert (done.code, done.err.count("Error")) == (1, 4)


def test_a_pipe_is_reported_and_not_read(run):
    Path("in").mkdir()
    os.mkfifo("in/pipe")
    assert "cannot be archived" in run("compress", "in", "-o", "out").err
    assert run("verify", "out").code == 1


@pytest.mark.parametrize("name", ["../elsewhere/a", "..", "linked/a", "linked"])
def test_an_index_cannot_lead_outside(run, scans, name):
    run("compress", "in", "-o", "out")
    index = json.loads(zlib.decompress(Path("out", INDEX).read_bytes()))
    next(each for each in index["entries"] if each["name"] == "private")["name"] = name
    Path("out", INDEX).write_bytes(zlib.compress(json.dumps(index).encode()))
    run("decompress", "out", "-o", "back", "--force")
    assert not list(Path("elsewhere").iterdir())
    assert {path.name for path in Path().iterdir()} == {"in", "out", "back", "elsewhere"}


def test_nothing_is_written_through_a_link_or_a_stored_suffix(run, scans):
    run("compress", "in", "-o", "out")
    Path("back").mkdir()
    Path("back/private").symlink_to("../elsewhere")
    Path("back/IM1").symlink_to("../elsewhere/IM1")
    manifest, *others = split_sections(Path("out/c.gsi").read_bytes()[6:-4])
    text = zlib.decompress(manifest).replace(b'".DCM"', b'"/../../elsewhere/c"')
    Path("out/empty.gsi").write_bytes(seal(b"F" + join_sections([zlib.compress(text), *others])))
    done = run("decompress", "out", "-o", "back", "--force")
    assert "is a link" in done.err
    assert "not a name" in done.err
    assert not list(Path("elsewhere").iterdir())
    assert Path("back/IM1").read_bytes() == Path("in/IM1").read_bytes()
