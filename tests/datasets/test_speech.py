"""TIMIT, aligned speech and ESC-50, on generated files."""

import functools
import hashlib
import http.server
import io
import shutil
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from skneuro import datasets
from skneuro.datasets import _esc50
from skneuro.datasets._speech import TIMIT_FOLDING

EXPECTED = ["é"] * 1600 + ["?"] * 800 + ["b"] * 4000 + ["?"] * 1600


def write(path, text=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        soundfile.write(path, np.full(8000, 0.25), 16_000, **options)
    else:
        path.write_bytes(text.encode())


def labels(sounds, index=0):
    return [label if isinstance(label, str) else "?" for label in sounds.target[index]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.lab", "0 0.1 é\n0.15 0.4 b\n"),
        ("A.LAB", "\ufeffMy labels\r\nstart\tend\tphone\r\n\r\n0,0\t0,1\té\r\n0,15\t0,4\tb\r\n"),
        ("a.lab", 'start,end,label\n0.15,0.4,"b"\n,,\n0,0.1,é'),
        ("a.lab", "Take 2 of 3\n0.0, 0.1, é\n0.15, 0.4, b"),
        ("a.lab", "0;0,1;é;\n0,15;0,4;b;"),
        ("a.lab", "0 1000000 é -12.5\n1500000 4000000 b -3\n"),
        ("labels/a.phn", "0 1600 é\n2400 6400 b\n"),
    ],
)
def test_label_files_as_people_save_them(tmp_path, name, text):
    write(tmp_path / "a.flac")
    write(tmp_path / name, text)
    assert labels(datasets.load_aligned_speech(tmp_path)) == EXPECTED
    assert labels(datasets.load_aligned_speech(tmp_path, sfreq=8000)) == EXPECTED[::2]


@given(st.lists(st.integers(0, 8000), min_size=2, max_size=12, unique=True))
def test_every_sample_gets_its_segments_label(edges):
    edges = sorted(edges)
    with tempfile.TemporaryDirectory() as root:
        write(Path(root, "a.wav"))
        lines = [f"{edges[i] / 16_000} {edges[i + 1] / 16_000} p{i}" for i in range(len(edges) - 1)]
        write(Path(root, "a.lab"), "\n".join(lines))
        found = labels(datasets.load_aligned_speech(root))
    names = ["?", *(f"p{i}" for i in range(len(edges) - 1)), "?"]
    assert found == np.repeat(names, np.diff([0, *edges, 8000])).tolist()


@pytest.mark.parametrize("layout", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_textgrids(tmp_path, layout, encoding):
    write(tmp_path / "a.wav")
    grid, path = textgrid.Textgrid(), tmp_path / "a.TextGrid"
    grid.addTier(textgrid.IntervalTier("words", [(0, 0.5, "word")], 0, 0.5))
    grid.addTier(textgrid.IntervalTier("Phones", [(0, 0.1, "é"), (0.15, 0.4, "b")], 0, 0.5))
    grid.save(str(path), layout, includeBlankSpaces=True)
    path.write_text(path.read_text("utf-8"), encoding)
    assert labels(datasets.load_aligned_speech(tmp_path)) == EXPECTED
    assert set(labels(datasets.load_aligned_speech(tmp_path, tier="words"))) == {"word"}
    with pytest.raises(
        ValueError, match=r"a.TextGrid has the interval tiers \['words', 'Phones'\]"
    ):
        datasets.load_aligned_speech(tmp_path, tier="tones")
    path.write_text(path.read_text(encoding).replace("0.4", "0.9").replace("0.5", "1"), encoding)
    with pytest.raises(ValueError, match=r"interval 2 of 'Phones': 'b' ends at 0.9"):
        datasets.load_aligned_speech(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.lab", "0 0.1 a\n\n0.1 0.7 b", r"a.lab, line 3: 'b' ends at 0.7 s, beyond .* 0.5 s"),
        ("a.lab", "0 0.2 a\n0.1 0.3 b", "a.lab, line 2: 'b' .*overlapping"),
        ("a.lab", "0.2 0.1 a", "a.lab, line 1: 'a' runs from"),
        ("a.lab", "0 0.1 a\n0.1 b", "a.lab, line 2: expected"),
        ("a.lab", "NA 0.1 a\n0.2 0.3 b", "a.lab, line 1: expected"),
        ("a.lab", "start,end,label\nabout 0,0.1,a\n0.1,0.3,b", "a.lab, line 2: expected"),
        ("a.lab", "0 1600 a", "a.lab, line 1: .*beyond"),
        ("a.lab", "only a transcript", "a.lab holds no labels"),
        ("a.phn", "0 0.1 a", "a.phn, line 1: .*whole samples"),
        ("a.TextGrid", "junk", "a.TextGrid is not a valid"),
        ("b.lab", "0 0.1 a", "a.wav has no label file"),
    ],
)
def test_bad_labels_name_the_file_and_line(tmp_path, name, text, message):
    write(tmp_path / "a.wav")
    write(tmp_path / name, text)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        datasets.load_aligned_speech(tmp_path)


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit(tmp_path, case):
    for stem in [
        "train/dr1/fcjf0/si1",
        "train/dr1/fcjf0/sa1",
        "test/dr1/mdab0/sx2",
        "test/dr2/mabw0/sx3",
    ]:
        write(tmp_path / "TIMIT" / case(f"{stem}.wav"), format="NIST")
        write(tmp_path / "TIMIT" / (case(f"{stem}.wav") + ".wav"))
        write(tmp_path / "TIMIT" / case(f"{stem}.phn"), "0 2000 h#\n2000 4000 q\n4000 8000 ax-h\n")
    train = datasets.load_timit(tmp_path)
    assert (train.groups.tolist(), train.classes.tolist()) == (["fcjf0"], ["ah", "sil"])
    assert labels(train) == ["sil"] * 2000 + ["?"] * 2000 + ["ah"] * 4000
    assert train.data[0][0] == 0.25
    assert datasets.load_timit(tmp_path, "test").groups.tolist() == ["mdab0"]
    full = datasets.load_timit(tmp_path, "full_test", fold_phones=False)
    assert (len(full), full.classes.tolist()) == (2, ["ax-h", "h#", "q"])


def test_timits_61_phones_fold_to_39():
    phones = """b d g p t k dx q bcl dcl gcl pcl tcl kcl jh ch s sh z zh f th v dh m n ng em en eng
        nx l r w y hh hv el iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h pau epi
        h#""".split()  # noqa: SIM905
    assert len(set(phones)) == 61
    assert len({TIMIT_FOLDING.get(phone, phone) for phone in phones} - {None}) == 39


def test_arctic(real_data):
    sounds = datasets.load_aligned_speech(real_data / "arctic")
    assert (len(sounds), sounds.sfreq) == (300, 16_000)
    assert sounds.target[0][[0, 3000]].tolist() == ["pau", "ao"]


@pytest.fixture
def esc50(tmp_path):
    rows = [("1-7-A-0.wav", 1, 0, "dog", True, 7, "A"), ("2-8-A-3.wav", 2, 3, "cow", False, 8, "A"),
            ("5-9-B-41.wav", 5, 41, "chainsaw", True, 9, "B")]  # fmt: skip
    columns = ["filename", "fold", "target", "category", "esc10", "src_file", "take"]
    root = tmp_path / "ESC-50-master"
    write(root / "meta" / "esc50.csv", pd.DataFrame(rows, columns=columns).to_csv(index=False))
    for row in rows:
        write(root / "audio" / row[0])
    return root


def test_esc50_subsets(esc50):
    found = [datasets.load_esc50(esc50, name).target.tolist() for name in ("paper", "esc10", "all")]
    assert found == [["dog", "cow"], ["dog", "chainsaw"], ["dog", "cow", "chainsaw"]]
    sounds = datasets.load_esc50(esc50, "esc10")
    assert (sounds.folds.tolist(), sounds.groups.tolist()) == ([1, 5], ["7", "9"])
    (esc50 / "audio" / "2-8-A-3.wav").unlink()
    with pytest.raises(FileNotFoundError, match=r"esc50.csv, line 3: .*2-8-A-3.wav is missing"):
        datasets.load_esc50(esc50)


@pytest.mark.parametrize("announces_length", [True, False])
def test_an_interrupted_download_leaves_nothing_and_can_be_retried(
    esc50, tmp_path, monkeypatch, announces_length
):
    content, requests = io.BytesIO(), []
    with zipfile.ZipFile(content, "w") as archive:
        for file in esc50.rglob("*.*"):
            archive.write(file, file.relative_to(tmp_path))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            if announces_length:
                self.send_header("Content-Length", str(len(content.getvalue())))
            self.end_headers()
            self.wfile.write(content.getvalue()[: 5000 if len(requests) == 1 else None])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = {
            "url": f"http://127.0.0.1:{server.server_port}/a.zip",
            "data_home": tmp_path / "home",
        }
        try:
            with pytest.raises(OSError, match="Call again"):
                datasets.fetch_esc50(**options)
            assert not list(options["data_home"].iterdir())
            assert [len(datasets.fetch_esc50(name, **options)) for name in ("paper", "all")] == [
                2,
                3,
            ]
        finally:
            server.shutdown()
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (None, None),
        ("table", "another SHA-256"),
        ("missing", "2-8-A-3.wav is missing or damaged"),
        ("cut", "2-8-A-3.wav is missing or damaged"),
        ("short", "2-8-A-3.wav is not 5 s"),
    ],
)
def test_a_download_is_kept_only_if_it_is_the_fixed_commits(
    esc50, tmp_path, monkeypatch, fault, message
):
    table, clip = esc50 / "meta" / "esc50.csv", esc50 / "audio" / "2-8-A-3.wav"
    for file in esc50.glob("audio/*"):
        soundfile.write(file, np.full(220_500, 0.25), 44_100)
    monkeypatch.setattr(_esc50, "_TABLE_SHA256", hashlib.sha256(table.read_bytes()).hexdigest())
    if fault == "table":
        table.write_text(table.read_text().replace("cow", "hen"))
    elif fault == "missing":
        clip.unlink()
    elif fault == "cut":
        clip.write_bytes(clip.read_bytes()[:1000])
    elif fault == "short":
        write(clip)
    shutil.make_archive(tmp_path / "a", "zip", tmp_path, esc50.name)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(_esc50, "URL", f"http://127.0.0.1:{server.server_port}/a.zip")
        options = {"url": _esc50.URL, "data_home": tmp_path / "home"}
        try:
            if fault is None:
                assert datasets.fetch_esc50(**options).target.tolist() == ["dog", "cow"]
            else:
                with pytest.raises(ValueError, match=message):
                    datasets.fetch_esc50(**options)
                assert not list(options["data_home"].iterdir())
        finally:
            server.shutdown()
