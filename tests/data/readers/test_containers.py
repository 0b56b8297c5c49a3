import gzip
import io
import pickle
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

import jaxduel as jd
from jaxduel.data.readers import files

P = np.array([[0.5, 0.25, 1.0], [0.75, 0.5, 0.6], [0.0, 0.4, 0.5]])
NAMES = ["ash", "oak", "Zoë tree"]
LOG = pd.DataFrame(
    {
        "prompt": ["# Role", 'a, "b"\nc', None],
        "left": ["ash", "NA", "007"],
        "right": ["007", "ash", "NA"],
        "winner": ["left", "tie", "NA"],
        "weight": [1.125, 2, 3],
        "date": pd.to_datetime(["2024-03-01 18:00", "2024-03-01 00:00", "2024-01-02 09:30"]),
    }
)


def saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def fields(data):
    return {
        name: str(value)
        for name, value in vars(data).items()
        if name not in ("source", "_rankings")
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", LOG.to_csv().encode()),
        ("log.jsonl", LOG.to_json(orient="records", lines=True, date_format="iso").encode()),
        ("p.txt", saved(np.savetxt, P)),
        ("p.npy", saved(np.save, P)),
        ("votes.soi", b"2\n1,a\n2,b\n3,3,2\n2,1,2\n1,2\n"),
        ("train.txt", b"1 qid:T-1 1:0.5\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_gzipped_file_reads_as_the_plain_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content[:9]) + gzip.compress(content[9:]))
    assert fields(jd.data.read(tmp_path / f"{name}.gz")) == fields(jd.data.read(tmp_path / name))


def test_a_log_may_be_parquet_or_a_workbook(read_text):
    nested = LOG.assign(conversation=[[{"role": "user"}]] * 3)
    for content in [
        saved(nested.to_parquet),
        saved(LOG.set_index(["left", "right"]).to_parquet),
        saved(LOG.to_excel, engine="openpyxl", startrow=2, startcol=1),
        saved(LOG.to_excel, engine="openpyxl", index=False),
    ]:
        assert fields(read_text(content)) == fields(jd.data.read(LOG))


def test_a_matrix_may_be_in_any_container(read_text):
    frame = pd.DataFrame(P, NAMES, NAMES)
    for content, names in [
        (saved(np.savez, P), list("012")),
        (saved(np.savez_compressed, P=P, arms=NAMES, seed=3, scores=P[0]), NAMES),
        (saved(savemat, {"P": P, "K": 3}), list("012")),
        (saved(savemat, {"P": P, "arms": NAMES}, do_compression=True), NAMES),
        (saved(savemat, {"P": csc_array(P), "arms": np.array(NAMES, object)}), NAMES),
        (saved(frame.to_parquet), NAMES),
        (saved(frame.to_excel, engine="openpyxl"), NAMES),
    ]:
        data = read_text(content)
        assert (data.matrix.tolist(), data.names) == (P.tolist(), names)


def test_one_of_several_arrays_or_sheets_is_chosen_by_its_key(read_text):
    both = {"may": P, "june": P.T}
    sheets = workbook(**{name: p.tolist() for name, p in both.items()})
    for content in (saved(np.savez, **both), saved(savemat, both), sheets):
        with pytest.raises(ValueError, match=r"more than one.*may, june, as in key='may'"):
            read_text(content)
        with pytest.raises(ValueError, match=r"no .* named 'july'"):
            read_text(content, key="july")
        assert read_text(content, key="june").matrix.tolist() == P.T.tolist()


def test_a_workbooks_fault_has_the_sheets_row(read_text):
    rows = [["Votes"], [], ["left", "right", "winner"], ["ash", "oak", "lfet"]]
    with pytest.raises(ValueError, match="row 4, column 'winner'"):
        read_text(workbook(notes=[["Read me"], ["first"]], votes=rows))


@pytest.mark.parametrize(("package", "extra"), [("pyarrow", "parquet"), ("openpyxl", "excel")])
def test_a_missing_package_names_its_extra(read_text, monkeypatch, package, extra):
    content = saved(LOG.to_parquet) if extra == "parquet" else workbook(a=[[1]])
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ValueError, match=rf"needs {package}: pip install 'jaxduel\[{extra}\]'"):
        read_text(content)


class Loud:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("log.csv", "winner,loser\nash,oak\n")


def test_other_files_are_refused_for_what_they_are(read_text):
    whole = [saved(np.savez, P), saved(savemat, {"P": P}), saved(LOG.to_parquet), workbook(a=[[1]])]
    for content, cause in [
        (pickle.dumps(Loud()), "a pickle"),
        (saved(np.savez, np.full((2, 2), Loud())), "not a .npz file of numbers"),
        (saved(np.savez, P[0]), "holds no square array"),
        (saved(zipped), "archive; unpack it"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (b"\x89PNG\r\n\x1a\n\0\0", "a binary file"),
        (gzip.compress(b"winner,loser\nash,oak\n")[:-9], "cut short"),
        *((content[:-20], "damaged") for content in whole),
    ]:
        with pytest.raises(ValueError, match=f"sample.txt.*{cause}") as caught:
            read_text(content)
        assert "encoding" not in str(caught.value)


def test_the_limit_applies_to_what_a_file_unpacks_to(read_text, monkeypatch):
    zeros, text = np.zeros((1024, 1024)), "x" * 30_000
    contents = [
        gzip.compress(b"ash,oak\n" * 2**20),
        saved(np.savez_compressed, zeros),
        saved(savemat, {"P": zeros}, do_compression=True),
        saved(pd.DataFrame({"winner": zeros.ravel(), "loser": 1}).to_parquet),
        workbook(long=[[text, 1]] * 300),
        workbook(sparse=[{1: "a", 16_000: "b"}] * 100),
    ]
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    tracemalloc.start()
    try:
        for content in contents:
            with pytest.raises(ValueError, match="unpacks to more than the limit"):
                read_text(content)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()
