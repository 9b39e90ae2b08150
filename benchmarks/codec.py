"""The codec beside standard ones, on whole real files. Name sections to run only those."""

import io
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import problems
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import PchipInterpolator
from timing import seconds, verdict

from goodshape.codec import compress, decompress
from goodshape.codec.images import read_image
from goodshape.papers import cells
from goodshape.runtime.monitor import Monitor

DOCS = Path(__file__).parents[1] / "docs"
RATES = (0.1, 0.25, 0.6, 1.5)  # bits a pixel
TESTS = problems.radiographs("test")


def psnr(original, decoded):
    return 10 * np.log10(255**2 / np.mean((original.astype(float) - decoded) ** 2))


def saved(image, kind, **options):
    Image.fromarray(image).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def opened(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"))


def jpeg2000(image, rate):
    return saved(
        image,
        "JPEG2000",
        irreversible=True,
        num_resolutions=7,
        no_jp2=True,
        quality_layers=[8 / rate],
    )


def avif(image, quality):
    options = {"speed": 4, "subsampling": "4:0:0", "range": "full", "advanced": {"tune": "psnr"}}
    return saved(image, "AVIF", quality=quality, max_threads=1, **options)


def jpeg_xl(pixels):
    frames = (
        (pixels.astype(int) - min(0, pixels.min()))
        .astype(f"u{pixels.itemsize}")
        .reshape(-1, *pixels.shape[-2:])
    )
    return sum(len(imagecodecs.jpegxl_encode(frame, lossless=True, effort=9)) for frame in frames)


def curves(image, peers):
    """For each codec, rows of PSNR and bits a pixel."""
    files = {"JPEG 2000": [jpeg2000(image, rate) for rate in RATES]}
    if peers:
        files["JPEG"] = [
            saved(image, "JPEG", quality=q, optimize=True)
            for q in (3, 8, 15, 30, 55, 80, 92, 97, 99)
        ]
        files["AVIF"] = [avif(image, q) for q in (30, 55, 75, 88, 96)]
    points = {
        name: [(psnr(image, opened(each)), len(each)) for each in some]
        for name, some in files.items()
    }
    ours = [compress(image, psnr=goal, n_jobs=1) for goal, _ in points["JPEG 2000"]]
    points["goodshape"] = [(psnr(image, decompress(each)), len(each)) for each in ours]
    return {
        name: np.array([(p, 8 * n / image.size) for p, n in sorted(rows) if p < 99])
        for name, rows in points.items()
    }


def log_rates(found, name):
    grid = np.linspace(*found["JPEG 2000"][[0, -1], 0])
    return grid, PchipInterpolator(found[name][:, 0], np.log(found[name][:, 1]), extrapolate=False)(
        grid
    )


def bd_rate(every, peer):
    gaps = [
        np.nanmean(log_rates(found, "goodshape")[1] - log_rates(found, peer)[1]) for found in every
    ]
    return 100 * np.mean(np.expm1(gaps))


def each(function, items, *arguments):
    return Parallel(2, prefer="threads")(delayed(function)(item, *arguments) for item in items)


def pictures(found, image):
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for name, rows in found.items():
        axes.semilogx(rows[:, 1], rows[:, 0], ".-", label=name)
    scheme = cells.Scheme.train(problems.radiographs("train")[:4], True, 64_000, 0, Monitor())
    content = cells.pack(scheme.codes(image), image.shape, scheme.decoder)
    axes.plot(
        8 * len(content) / image.size,
        psnr(image, cells.decompress(content)),
        "k*",
        label="the 1996 scheme",
    )
    axes.set(xlabel="bits a pixel", ylabel="PSNR, dB", xlim=(0.05, 2), ylim=(33, 56))
    axes.legend()
    figure.savefig(DOCS / "rate.png")

    jpeg = saved(image, "JPEG", quality=25, optimize=True)
    decoded = {
        "JPEG": opened(jpeg),
        "JPEG 2000": opened(jpeg2000(image, 8 * len(jpeg) / image.size)),
        "goodshape": decompress(compress(image, ratio=image.size / len(jpeg))),
    }
    figure = Figure((9, 3.3), layout="constrained")
    for axes, (name, pixels) in zip(figure.subplots(1, 3), decoded.items(), strict=True):
        axes.imshow(np.abs(image.astype(int) - pixels), cmap="gray_r", vmin=0, vmax=6)
        axes.set(title=f"{name}, {psnr(image, pixels):.1f} dB", xticks=[], yticks=[])
    figure.savefig(DOCS / "differences.png")


def lossy():
    every = each(curves, TESTS, True)
    for peer, most in (("JPEG", -57), ("JPEG 2000", -30), ("AVIF", -16)):
        verdict(f"BD-rate against {peer}, %", bd_rate(every, peer), most=most)
    pictures(every[0], TESTS[0])


def lossless():
    ours, peer = np.transpose(
        each(lambda image: (len(compress(image, n_jobs=1)), jpeg_xl(image)), TESTS)
    )
    verdict(
        f"Lossless ({8 * ours.mean() / 2**20:.3f} bits) against JPEG XL, %",
        100 * (ours.sum() / peer.sum() - 1),
        most=-5,
    )
    verdict("Lossless against JPEG XL, worst image, %", 100 * (ours / peer - 1).max(), most=0)
    for bound, most in ((1, -18), (2, -33), (4, -55)):
        ours = sum(each(lambda image: len(compress(image, max_error=bound, n_jobs=1)), TESTS))
        peer = sum(len(imagecodecs.jpegls_encode(image, level=bound)) for image in TESTS)
        verdict(f"Maximum error {bound} against JPEG-LS, %", 100 * (ours / peer - 1), most=most)


def others():
    for path in sorted((problems.DATA / "dicom").iterdir()):
        source = read_image(path)
        pixels = source.pixels
        verdict(
            f"{path.stem}: lossless against JPEG XL, %",
            100 * (len(compress(pixels)) / jpeg_xl(pixels) - 1),
            most=0,
        )
        frames = pixels.reshape(-1, *pixels.shape[-2:])
        files = [
            imagecodecs.jpeg2k_encode(frame, level=75, reversible=False, codecformat="j2k")
            for frame in frames
        ]
        error = np.mean(
            (np.array([imagecodecs.jpeg2k_decode(file) for file in files], float) - frames) ** 2
        )
        ours = compress(pixels, psnr=10 * np.log10(65535**2 / error), bits=16)
        verdict(
            f"{path.stem}: lossy against JPEG 2000, %",
            100 * (len(ours) / sum(map(len, files)) - 1),
            most=0,
        )
    photos = [read_image(path).pixels for path in sorted((problems.DATA / "photos").iterdir())]
    verdict(
        "Photographs: BD-rate against JPEG 2000, %",
        bd_rate(each(curves, photos, False), "JPEG 2000"),
        most=0,
    )
    ratios = each(
        lambda image: len(compress(image)) / len(saved(image, "JPEG2000", no_jp2=True)), photos
    )
    verdict("Photographs: lossless against JPEG 2000, worst, %", 100 * (max(ratios) - 1), most=0)


def speed():
    images = TESTS[:3]
    ours, peer = (
        sum(seconds(lambda: f(i), 1) for i in images)
        for f in (lambda i: compress(i, ratio=20), lambda i: avif(i, 75))
    )
    verdict(f"Encoding to a ratio ({ours / 3:.2f} s) over AVIF's time", ours / peer, most=1)
    peer = seconds(lambda content=jpeg2000(images[0], 0.4): opened(content))
    for name, goal in (("lossy", {"ratio": 20}), ("lossless", {})):
        ours = seconds(lambda content=compress(images[0], **goal): decompress(content), 3)
        verdict(f"Decoding, {name} ({ours:.2f} s), over JPEG 2000's time", ours / peer, most=40)


def memory():
    script = """if True:
        import numpy as np, problems
        from goodshape.codec import compress, decompress
        image = np.tile(problems.radiographs("test")[0], (10, 10))[:10000, :10000].astype(np.uint16)
        assert (decompress(compress(image)) == image).all()
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    peak = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, check=True
    ).stdout
    verdict("10,000 × 10,000: peak memory, MB", int(peak) / 1024, most=2000)


if __name__ == "__main__":
    for section in sys.argv[1:] or ("lossy", "lossless", "others", "speed", "memory"):
        globals()[section]()
