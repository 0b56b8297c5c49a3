import numpy as np
import pytest

from jaxduel.results import tables

pytestmark = pytest.mark.filterwarnings("error")


def test_rows_keep_the_order_asked(make_results):
    summary = make_results([[[1], [2]], [[3], [4]]], ["z", "a"], ["y", "b"]).summary()
    assert summary.index.names == ["env", "policy"]
    assert list(summary.index) == [("z", "y"), ("z", "b"), ("a", "y"), ("a", "b")]
    assert summary["mean"].tolist() == [1, 2, 3, 4]
    assert summary.loc[("a", "y"), "mean"] == 3


def test_the_summary_leads_with_the_grid(swept):
    summary = swept.summary()
    assert list(summary.columns[:4]) == ["dim", "eta", "exact", "mean"]
    assert summary.loc[("a", "b")].tolist()[:4] == [5, 1e-6, False, 17.5]
    assert summary.groupby("eta")["mean"].mean().to_dict() == {-0.5: 7.5, 1e-6: 11.5}
    assert "17.5" in repr(swept)


def test_a_parameter_never_replaces_a_statistic(make_results):
    results = make_results([[[1, 3]]], grid={"mean": ("policy", [7])})
    assert results.summary()[["policy.mean", "mean"]].values.tolist() == [[7, 2]]


def test_the_tidy_frame_is_xarrays_and_owns_its_data(swept):
    frame = swept.to_dataframe()
    assert " ".join(frame) == "env policy dim eta exact seed round regret simple_regret"
    expected = swept.regret.to_dataframe().reset_index()
    for column in expected:
        np.testing.assert_array_equal(frame[column].tolist(), expected[column].tolist())
    np.testing.assert_array_equal(frame["simple_regret"], frame["regret"] / 8)
    assert swept.to_dataframe(final=True)["regret"].tolist() == list(range(24))
    frame.loc[:, "regret"] = np.float32(-1)
    assert swept.regret.min() == 0


def test_too_many_rows_are_refused(swept, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_ROWS", 50)
    with pytest.raises(ValueError, match=r"96 rows.*final=True"):
        swept.to_dataframe()
