"""Damaged, oversized and foreign files, and saves that fail."""

import json
import os
import pickle
import random
import struct
import tracemalloc
import warnings
import zipfile

import pytest
from saved_fits import edited, members, new_rows, rezip
from support import DATA

import robustboot as rb
from robustboot._storage.archive import read_archive

SAMPLES = DATA / "format_1"
N_FUZZED = int(os.environ.get("ROBUSTBOOT_FUZZ", "12"))  # changes to each sample


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "fit.rbfit").write_bytes((SAMPLES / "m_location.rbfit").read_bytes())
    return path


@pytest.mark.parametrize(
    ("contents", "message"),
    [(b"", "it is empty"), (b"x,y\n1,2\n", "not a zip archive"), (pickle.dumps([1]), "it is a pickle")],
)
def test_another_kind_of_file_is_named(contents, message, path):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=f"cannot load .*fit.rbfit.*{message}"):
        rb.load(path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format", 2, "has format 2.*upgrade robustboot"),
        ("kind", "glm", "no fit of the kind 'glm'; upgrade"),
        ("names", ["a", "b"], "damaged"),
        ("n_iter", "many", "n_iter must be a whole number"),
        ("estimate", {"type": "float64", "shape": [2**31], "offset": 0}, "estimate must be within the file's arrays"),
        ("estimate", {"type": "object", "shape": [3], "offset": 0}, "estimate.type must be one of"),
    ],
)
def test_a_newer_or_inconsistent_document_is_refused(key, value, message, path):
    with edited(path) as document:
        document[key] = value
    with pytest.raises(ValueError, match=message):
        rb.load(path)


def test_deep_nesting_is_refused(path):
    rezip(path, members(path) | {"fit.json": "[" * 10**6})
    with pytest.raises(ValueError, match=r"fit\.json cannot be read"):
        rb.load(path)


@pytest.mark.parametrize("lies", [False, True])
def test_a_bomb_is_refused_before_it_is_unpacked(lies, path):
    rezip(path, members(path) | {"arrays.bin": bytes(size := 2**24)}, zipfile.ZIP_DEFLATED)
    if lies:
        path.write_bytes(path.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 100)))
    tracemalloc.start()
    with pytest.raises(ValueError, match="cut short or changed" if lies else "over the limit of 1,000,000"):
        rb.load(path, max_bytes=10**6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4


def test_methods_that_unpack_without_a_limit_are_refused(path):
    rezip(path, members(path), zipfile.ZIP_BZIP2)
    with pytest.raises(ValueError, match="another method than deflate"):
        rb.load(path)


def test_a_changed_or_missing_byte_never_changes_an_answer(path):
    whole, expected, rng = path.read_bytes(), read_archive(path, 2**30), random.Random(0)
    edges = [*range(40), *range(len(whole) - 130, len(whole))]
    for place in [*edges, *rng.sample(range(len(whole)), 40)]:
        for changed in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ rng.randrange(1, 256)]) + whole[place + 1 :],
        ):
            path.write_bytes(changed)
            try:
                rb.load(path)
            except ValueError as error:
                assert str(error).startswith("cannot load")
            else:
                assert read_archive(path, 2**30) == expected


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    8,
    64,
    10**9,
    10**30,
    0.5,
    -1e308,
    "nan",
    "inf",
    "",
    "x",
    "1",
    [],
    {},
    [[]],
    [0],
]


def places(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(part, dict | list):
            yield from places(part)


def change(document, rng):
    every = list(places(document))
    (holder, key), (other, other_key) = rng.choice(every), rng.choice(every)
    if (kind := rng.random()) < 0.1:
        del holder[key]
    elif kind < 0.3 and type(holder[key]) is int:
        holder[key] += rng.choice([-8, -1, 1, 8])
    else:
        holder[key] = json.loads(json.dumps(other[other_key] if kind < 0.5 else rng.choice(ODD_VALUES)))


def with_odd_numbers(contents, rng):
    arrays = bytearray(contents["arrays.bin"])
    for _ in range(3):  # the small arrays, which say most, come first
        number = rng.choice([0, -1, 5e-324, 1e308, float("nan"), float("inf")])
        struct.pack_into("<d", arrays, 8 * int(rng.random() ** 4 * (len(arrays) // 8)), number)
    return {"arrays.bin": arrays}


def use(fit, new):
    repr(fit), repr(fit.summary()), fit.covariance()
    if isinstance(fit, rb.RegressionFit):
        fit.predict(new, interval="prediction", var_weights=1)
    elif isinstance(fit, rb.MixtureFit):
        fit.predict(new)
    getattr(fit, "weights", None)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.rbfit")), ids=lambda sample: sample.stem)
def test_a_fuzzed_document_gives_only_clean_errors(sample, path):
    """With valid checksums, as a file that was made to do harm would have."""
    contents, rng, new, n_refused = members(sample), random.Random(sample.stem), new_rows(), 0
    for _ in range(N_FUZZED):
        change(document := json.loads(contents["fit.json"]), rng)
        changed = {"fit.json": json.dumps(document)} if rng.random() < 0.8 else with_odd_numbers(contents, rng)
        rezip(path, contents | changed)
        try:
            fit = rb.load(path)
        except ValueError as error:
            assert str(error).startswith("cannot load")
            n_refused += 1
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                use(fit, new)
        except (ValueError, TypeError) as error:  # as for new rows that do not suit a fit
            assert isinstance(error, ValueError) or "new" in str(error)
    assert n_refused > N_FUZZED / 6


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def disk_full(_):
        raise OSError("no space left on device")

    before, fit = path.read_bytes(), rb.m_location([1, 2, 3, 5, 8])
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="modes and links")
def test_a_save_follows_a_link_and_keeps_the_files_mode(path):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    rb.m_location([1, 2, 3, 5, 8]).save(link)
    assert link.is_symlink()
    assert (rb.load(path).n_rows, path.stat().st_mode & 0o777) == (5, 0o600)


def test_bad_paths_are_named(tmp_path):
    fit = rb.m_location([1, 2, 3, 5, 8])
    with pytest.raises(FileNotFoundError, match="no such folder"):
        fit.save(tmp_path / "absent" / "fit")
    with pytest.raises(OSError, match="a folder"):
        fit.save(tmp_path)
    with pytest.raises(TypeError, match="path must be the name of a file"):
        fit.save(3)
    with pytest.raises(FileNotFoundError):
        rb.load(tmp_path / "absent")
