"""What is kept of a trial's changes, and what is masked in them."""

import os

from heeded.runner.files import Blob, Changes, FolderState, read_folder
from heeded.runner.masking import Masker

LOGIN = "planted-login-" + "x7" * 4


def test_code_that_only_names_a_secret_is_stored_as_it_is():
    code = "token = self.oauth2_token\napi_key = read_key(path)\npassword = 'change me'\nkey: 1234567890123.5\n"
    assert Masker([], {}).text(code) == code
    assert Masker([], {}).text("DB_PASSWORD=" + "h2x" * 5) == "DB_PASSWORD=[redacted]"


def test_a_binary_file_with_a_secret_is_not_kept():
    files = {"a": Blob(b"\0" + LOGIN.encode()), "b": Blob(b"\0other"), "gone": None}
    changes = Masker([], {}, login=LOGIN).changes(Changes(files=files))
    assert (list(changes.files), changes.unkept) == (["b", "gone"], ("a",))


def test_a_file_with_an_unusual_name_is_in_the_fixture_and_among_the_changes(tmp_path):
    before, names = FolderState(str(tmp_path)), ["at 9.41\u202fAM.png", "two\nlines"]
    for name in (*names, os.fsdecode(b"caf\xe9")):
        (tmp_path / name).write_text("x")
    assert list(read_folder(tmp_path)) == list(before.changes().files) == names
    assert before.changes().unkept == ("caf\\xe9",)
