import functools
import gzip
import hashlib
import http.server
import socket
import threading
import zipfile

import pytest

from acqenv.datasets import california, describe, fetching, task_names
from acqenv.datasets.download import DataFile, DownloadError, export
from acqenv_cli import main
from tests.helpers import need_data

CONTENT = b"1,2\n3,?\n"
SHA = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setenv("ACQENV_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("ACQENV_DATA", raising=False)
    return tmp_path / "cache/data/set/rows.data"


@pytest.fixture
def site(tmp_path, cached):
    root = tmp_path / "site"
    root.mkdir()
    (root / "rows.data").write_bytes(CONTENT)
    (root / "rows.data.gz").write_bytes(gzip.compress(CONTENT))
    (root / "cut.gz").write_bytes(gzip.compress(CONTENT)[:-5])
    (root / "page.zip").write_bytes(b"<html>moved</html>")
    for name, members in (("good.zip", ["other.data", "deep/rows.data"]), ("empty.zip", ["other.data"])):
        with zipfile.ZipFile(root / name, "w") as archive:
            for member in members:
                archive.writestr(member, CONTENT if "rows" in member else b"other")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def offline():
    with socket.socket() as unused:  # bound but not listening, so a connection is refused
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}/set.zip"


@pytest.mark.parametrize("name", ["rows.data", "good.zip", "rows.data.gz"])
def test_a_download_is_cached_and_nothing_else_is_kept(site, offline, cached, name):
    assert DataFile("set/rows.data", f"{site}/{name}", SHA).fetch() == cached
    assert list(cached.parent.iterdir()) == [cached]
    assert DataFile("set/rows.data", offline, SHA).read(header=None).isna().sum().tolist() == [0, 1]


def test_a_damaged_cache_is_downloaded_again(site, cached):
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"1,")
    assert DataFile("set/rows.data", f"{site}/rows.data", SHA).fetch().read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "sha", "message"),
    [
        ("rows.data", "0" * 64, "not the published file"),
        ("gone.data", SHA, "HTTPError"),
        ("page.zip", SHA, "BadZipFile"),
        ("cut.gz", SHA, "no whole gzip"),
        ("empty.zip", SHA, "no member"),
    ],
)
def test_a_bad_download_is_refused(site, cached, name, sha, message):
    with pytest.raises(DownloadError, match=message):
        DataFile("set/rows.data", f"{site}/{name}", sha).fetch()
    assert not list(cached.parent.iterdir())


def test_offline_the_error_names_the_file_its_url_and_its_place(offline, cached):
    with pytest.raises(DownloadError) as caught:
        DataFile("set/rows.data", offline, SHA).fetch()
    assert all(part in str(caught.value) for part in ("rows.data", offline, str(cached), "ACQENV_DATA"))


def test_acqenv_data_is_read_and_checked_but_never_changed(offline, cached, tmp_path, monkeypatch):
    monkeypatch.setenv("ACQENV_DATA", str(tmp_path))
    (tmp_path / "rows.data").write_bytes(CONTENT)
    assert DataFile("rows.data", offline, SHA).fetch() == tmp_path / "rows.data"
    with pytest.raises(DownloadError, match="SHA-256"):
        DataFile("rows.data", offline, "0" * 64).fetch()
    assert (tmp_path / "rows.data").read_bytes() == CONTENT


def test_a_gzip_is_known_by_its_content_however_it_was_packed(offline, cached, tmp_path, monkeypatch):
    monkeypatch.setenv("ACQENV_DATA", str(tmp_path))
    (tmp_path / "rows.gz").write_bytes(gzip.compress(CONTENT, compresslevel=1, mtime=5))
    assert DataFile("rows.gz", offline, SHA).content() == CONTENT


def test_fetch_fills_a_folder_that_serves_with_no_network(site, offline, tmp_path, monkeypatch, capsys):
    files = [DataFile("set/rows.data", f"{site}/good.zip", SHA), DataFile("set/packed.gz", f"{site}/rows.data.gz", SHA)]
    monkeypatch.setitem(fetching._FILES, "Heart", [DataFile("set/lost.data", offline, SHA), *files])
    assert main(["fetch", "Cube", "Heart", "--out", str(tmp_path / "data")]) == 1
    assert "Could not download lost.data" in capsys.readouterr().err
    monkeypatch.setenv("ACQENV_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ACQENV_CACHE", str(tmp_path / "another machine"))
    assert [DataFile(file.path, offline, SHA).content() for file in files] == [CONTENT] * 2


@pytest.mark.parametrize("name", [name for name in task_names() if describe(name)["origin"] == "download"])
def test_fetch_knows_the_files_of_every_task(name):
    assert fetching.files_of([name])


def test_california_from_scikit_learn_is_fetched_in_the_form_of_its_file(tmp_path, monkeypatch):
    need_data("California")
    districts = california._districts()
    with monkeypatch.context() as patch:
        patch.setenv("ACQENV_DATA", str(tmp_path))
        patch.setattr(california, "_districts", lambda: districts)
        export(california.PATH, california.content(), tmp_path)
    monkeypatch.setenv("ACQENV_DATA", str(tmp_path))
    assert california._districts().equals(districts)
