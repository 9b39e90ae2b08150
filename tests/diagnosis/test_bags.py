"""Diagnosis of a model with several bags, whichever leads."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from export import handmade
from numpy.testing import assert_allclose

from goodshape.diagnosis import curvature
from goodshape.diagnosis.report import diagnose

MODEL = handmade.regressor(n_sines=2048, width=128)
TABLE = MODEL.table(replace(MODEL.inputs.layout, values=handmade.rows(6000)))


@pytest.mark.parametrize("place", range(4), ids=["linear", "sine", "wide", "projected"])
def test_the_subject_is_the_leading_bag_in_its_own_units(place):
    model = replace(handmade.alone(MODEL, place), nonnegative=())
    bag, y = model.leading, model.predict(TABLE)
    y[::7, 1] = np.nan
    tracemalloc.start()
    try:
        report = diagnose(model, TABLE, y)
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
    block = report.subject.rows.whole()
    outputs = model.likelihood.average(bag.network, bag.members, bag.shares, block.inputs)
    assert_allclose(block.weights * outputs, block.targets, atol=1e-9)
    assert report.findings == []


def test_a_page_for_a_classifier_without_stored_relevance():
    model = handmade.classifier()
    model = replace(model, record=replace(model.record, relevance=None))
    table = TABLE.take(np.arange(100))
    report = diagnose(model, table, model.labels[np.arange(100) % 3])
    assert repr(model.leading.name) in report.facts["Network"]
    assert "Input relevance" in report.to_html()


def test_more_outputs_than_the_jacobian_has_room_for(monkeypatch):
    model, table = handmade.alone(MODEL, 0), TABLE.take(np.arange(100))
    monkeypatch.setattr(curvature, "MAX_JACOBIAN_VALUES", 2 * model.n_weights)
    found = diagnose(model, table, model.predict(table)).curvature
    assert (found.rank, found.is_bound) == (2, True)
