"""Writing aside and renaming, private folders, the lock, and scratch folders."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from heeded import InputError
from heeded.system.writing import (
    OWNER_ONLY,
    cache_folder,
    claim,
    locked,
    private_folder,
    scratch_folder,
    write_atomically,
)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_link_is_replaced_and_its_target_left_alone(tmp_path):
    (tmp_path / "outside").write_text("mine")
    (tmp_path / "outside").chmod(0o755)
    (tmp_path / "link").symlink_to("outside")
    write_atomically(str(tmp_path / "link"), b"new")
    assert [(tmp_path / name).read_text() for name in ("outside", "link")] == ["mine", "new"]
    assert not mode(tmp_path / "link") & 0o111


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_bytes)
        write_atomically(str(pipe), b"through")
    assert (read.result(), pipe.is_fifo()) == (b"through", True)


def test_private_files_get_private_folders_and_others_keep_their_mode(tmp_path):
    write_atomically(str(path := tmp_path / "a/b/file"), b"", OWNER_ONLY)
    assert [mode(each) for each in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]
    path.chmod(0o640)
    path.parent.chmod(0o755)
    write_atomically(str(path), b"again")
    private_folder(str(path.parent))
    assert (mode(path), mode(path.parent)) == (0o640, 0o700)


def test_a_killed_writers_file_goes_and_a_live_writers_stays(tmp_path):
    stale, live = (tmp_path / f".heeded-{digit * 12}.tmp" for digit in "01")
    stale.touch()
    with live.open("w") as file:
        claim(file.fileno())
        write_atomically(str(tmp_path / "file"), b"")
    assert sorted(os.listdir(tmp_path)) == [live.name, "file"]


@pytest.mark.parametrize("name", [".", "file/below", "nul\0"])
def test_what_cannot_be_written_is_named(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="could not be written"):
        write_atomically(f"{tmp_path}/{name}", b"")
    assert os.listdir(tmp_path) == ["file"]


def test_no_change_under_the_lock_is_lost(tmp_path):
    (path := tmp_path / "count").write_text("0")

    def add(_):
        with locked(str(tmp_path)):
            write_atomically(str(path), str(int(path.read_text()) + 1).encode())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert (path.read_text(), os.listdir(tmp_path)) == ("40", ["count"])


def test_a_scratch_folder_is_private_and_outlives_no_later_run(tmp_path):
    (tmp_path / "heeded.0123ab.tmp/home").mkdir(parents=True)
    with scratch_folder(str(tmp_path)) as first, scratch_folder(str(tmp_path)) as second:
        assert sorted(map(str, tmp_path.iterdir())) == sorted([first, second])
        assert mode(tmp_path / first) == 0o700
    assert not os.listdir(tmp_path)
    (tmp_path / "heeded.mybackup").mkdir()
    with scratch_folder(str(tmp_path)):
        assert (tmp_path / "heeded.mybackup").exists()


def test_folders_never_depend_on_the_current_one_by_accident():
    assert cache_folder({"HOME": "/h", "XDG_CACHE_HOME": "cache"}) == "/h/.cache/heeded"
    assert cache_folder({"HOME": "/h", "HEEDED_CACHE_DIR": "~/c"}) == "/h/c"
