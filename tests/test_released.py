"""All that earlier releases stored still opens."""

from support import data_file, run_python


def test_what_releases_stored_opens(tmp_path):
    options = "-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "stored"
    printed = run_python("-B", "-m", "pytest", *options, data_file("released/test_stored.py"))
    assert " passed" in printed and "skipped" not in printed
