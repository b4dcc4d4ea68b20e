"""Results in memory and on disk: keyed by content, bounded, and private where they must be."""

import sys
from functools import partial

import numpy as np
import pytest
from pages_support import open_page
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager

import smootherlab as sl
from smootherlab.fingerprint import fingerprint
from smootherlab.serving import OPTIONS, Offered
from smootherlab.ui.service import disk, visits
from smootherlab.ui.service.cache import RESULTS, Store
from smootherlab.ui.service.runner import SERVICE
from smootherlab.views.setting import Setting


def test_fingerprints_follow_content():
    large = np.zeros(600_000)
    changed = large.copy()
    changed[123_457] = 1e-300
    assert fingerprint((sl.load("bayes"), large)) == fingerprint((sl.load("bayes"), large.copy()))
    setting = Setting({"a": sl.load("ols")}, sl.describe("depth-1").task, 8, None)
    different = [
        *(large, changed, large.reshape(2, -1), 1, 1.0, "1", True, (1,), (1.0,), (True,), ((1,),)),
        *(sl.predict, sl.sure, partial(sl.sure), partial(sl.sure, 1), partial(sl.sure, x=1)),
        *(sl.load("depth-1"), sl.load("depth-1", dtype="float64"), sl.rescaled("depth-1")),
        *(sl.load("bayes"), sl.load("bayes", noise=0.2)),
        *(setting, setting.at(query=0.5), setting.design, setting.at(seed=1).design),
    ]
    assert len(set(map(fingerprint, different))) == len(different)
    with pytest.raises(TypeError):
        fingerprint(lambda: 0)


def test_the_least_recently_used_result_goes_first():
    store = Store(32_000)
    for key in (b"a", b"b", b"c"):
        store.put(key, None, 8000)
    store.get(b"a")
    store.put(b"d", None, 8000)
    store.put(b"huge", None, 40_000)
    kept = [key for key in (b"a", b"b", b"c", b"d", b"huge") if store.get(key)]
    assert kept == [b"a", b"c", b"d"]
    assert 24_000 < store.size <= 32_000


def test_a_cache_folder_that_is_deleted_comes_back(tmp_path):
    kept = disk.Disk(tmp_path / "cache", b"one")
    (tmp_path / "cache").rmdir()
    kept.put(b"key", b"result")
    assert kept.get(b"key") == b"result"


def test_the_disk_serves_only_its_own_version_and_undamaged_results(tmp_path):
    disk.Disk(tmp_path, b"one").put(b"key", b"result")
    assert disk.Disk(tmp_path, b"one").get(b"key") == b"result"
    assert disk.Disk(tmp_path, b"two").get(b"key") is None
    [file] = tmp_path.iterdir()
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert disk.Disk(tmp_path, b"one").get(b"key") is None
    disk.Disk(tmp_path, b"one").put(b"key", b"again")
    assert disk.Disk(tmp_path, b"one").get(b"key") == b"again"


def test_one_prompts_result_is_never_taken_for_anothers(tmp_path):
    kept = disk.Disk(tmp_path, b"")
    kept.put(b"this", b"J of this")
    kept._path(b"this").rename(kept._path(b"that"))
    assert kept.get(b"that") is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_nothing_that_others_can_write_is_read(tmp_path):
    kept = disk.Disk(tmp_path, b"")
    kept.put(b"key", b"result")
    kept._path(b"key").chmod(0o666)
    assert kept.get(b"key") is None
    tmp_path.chmod(0o777)
    with pytest.raises(PermissionError, match="other users"):
        disk.Disk(tmp_path, b"")


def test_the_disk_is_bounded_and_leaves_other_files_alone(tmp_path):
    (tmp_path / "my.result").write_text("mine")
    kept = disk.Disk(tmp_path, b"", capacity=2_000_000)
    for key in range(60):
        kept.put(bytes([key]), bytes(100_000))
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2_000_000
    assert kept.get(bytes([59])) and not kept.get(bytes([0])) and (tmp_path / "my.result").exists()


def test_the_version_follows_the_code(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_PACKAGE", tmp_path)
    versions = []
    for source in ("a = 1", "a = 2", "a = 1"):
        (tmp_path / "module.py").write_text(source)
        versions.append(disk.code_version())
    assert versions[0] == versions[2] != versions[1]


@pytest.fixture
def fresh_service(tmp_path, monkeypatch):
    monkeypatch.setattr(SERVICE, "disk", disk.Disk(tmp_path, b""))
    monkeypatch.setattr(visits, "_BY_SESSION", {})
    RESULTS.clear()


def test_a_page_comes_from_the_disk_after_a_restart(fresh_service, monkeypatch):
    view = {"learner": "spline:df=4", "n": 8, "prompts": 2}
    first = open_page("linearity.py", **view)
    RESULTS.clear()
    monkeypatch.setattr(type(sl.load("spline")), "predict_batch", None)  # it cannot compute now
    assert open_page("linearity.py", **view).table("linearity").equals(first.table("linearity"))


@pytest.mark.parametrize("kind", ["weights", "code"])
def test_a_visitors_results_never_reach_the_disk_and_leave_with_them(
    kind, fresh_service, monkeypatch, tmp_path
):
    sl.save("depth-1", tmp_path / "mine.safetensors")
    mine = (
        tmp_path / "mine.safetensors"
        if kind == "weights"
        else lambda x, y, q: y.mean() + 0 * q[:, 0]
    )
    monkeypatch.setattr(OPTIONS, "learners", {"mine": Offered(sl.load(mine), "mine")})
    open_page("linearity.py", n=6, prompts=2)
    assert not list(tmp_path.glob("*.result")) and RESULTS.size > 0
    [visit] = visits._BY_SESSION.values()
    visits.forget(visit.token)
    assert RESULTS.size == 0 and not visit.shown


def test_a_removed_table_leaves_no_file_and_no_result(fresh_service, monkeypatch):
    removed = []
    monkeypatch.setattr(
        MemoryUploadedFileManager, "remove_file", lambda *call: removed.append(call)
    )
    page = open_page("your_data.py", learners="ols")
    rows = "".join(f"{k},{k % 5}\n" for k in range(12))
    page.app.file_uploader[0].set_value(("mine.csv", f"a,b\n{rows}".encode(), "text/csv"))
    page.run()
    own = [key for key, kept in RESULTS._kept.items() if kept.visitor]
    page.app.button(key="table_remove").click()
    page.run()
    assert own and not any(map(RESULTS.get, own)) and len(removed) == 1
