import re
from pathlib import Path

import goodshape

# Each may import only those after it.
LAYERS = """cli tables torch papers codec estimators export diagnosis explore dynamics training
    selection inference model solvers objectives likelihoods transforms data network runtime files
    extras arrays"""


def test_imports_point_one_way():
    order, root = LAYERS.split(), Path(goodshape.__file__).parent
    for path in root.glob("*/*.py"):
        imported = re.findall(
            r"^\s*(?:from|import) goodshape\.(\w+)", path.read_text(encoding="utf-8"), re.MULTILINE
        )
        assert all(order.index(name) >= order.index(path.parent.name) for name in imported), path


def test_no_decoder_calls_a_kernel_of_the_training_engine():
    root = Path(goodshape.__file__).parent / "codec"
    for path in set(root.rglob("*.py")) - set(root.glob("training/*.py")):
        engine = re.findall(r"from goodshape\.network\.(\w+)", path.read_text(encoding="utf-8"))
        assert set(engine) <= {"architecture"}, path
