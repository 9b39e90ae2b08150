"""Skip what needs PyTorch where it is absent: tests, doctests and the docs' examples alike.

With GOODSHAPE_TEST_ALL set, as in .ci/run, the want of PyTorch or of one of `PROGRAMS` is an error.
"""

import os
import shutil
from importlib.util import find_spec

import pytest

PROGRAMS = ("octave", "avr-gcc")
REASON = "needs PyTorch"


def pytest_configure():
    absent = [name for name in PROGRAMS if not shutil.which(name)]
    absent += [] if find_spec("torch") else ["torch"]
    if absent and os.environ.get("GOODSHAPE_TEST_ALL"):
        raise pytest.UsageError(f"Tests would be skipped for want of {', '.join(absent)}.")


def _wants_torch(error):
    if isinstance(error, ModuleNotFoundError):
        return error.name == "torch"
    return isinstance(error, ImportError | pytest.Collector.CollectError) and _wants_torch(
        error.__cause__
    )


def _skipped_if_it_wants_torch(report, call, node):
    if report.failed and call and call.excinfo and _wants_torch(call.excinfo.value):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, REASON)
        vars(report).pop("call", None)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _skipped_if_it_wants_torch(report, getattr(report, "call", None), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _skipped_if_it_wants_torch((yield), call, item)
