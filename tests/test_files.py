"""Outputs never replace an input or each other, keep their mode, and are written together."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import symlogit
from symlogit.cli.commands import app
from symlogit.errors import SymlogitError
from symlogit.files import SIGNATURE, validate_outputs, write_files

LIKELIHOOD = r"$$\ell(\theta) = \sum_{i=1}^m (y_i \theta^T x_i - e^{\theta^T x_i})$$"
MARKED_DOCUMENT = f"<!-- {SIGNATURE} -->\n\n{LIKELIHOOD}\n"
SCRIPT = "from symlogit import Model, eta, y\nmodel = Model('script', -((y - eta) ** 2))"
posix_only = pytest.mark.skipif(os.name != "posix", reason="requires POSIX files")


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_files(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def read_tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def run_command(command):
    return app(command.split(), standalone_mode=False)


@posix_only
@pytest.mark.parametrize(
    "command",
    [
        "check notes.md -o notes.md",
        "check notes.md -o paper/../notes.md --force",
        "check notes.md -o symlink.txt --force",
        "check hardlink.txt -o notes.md --force",
        "check . -o notes.md --force",
        "check paper/main.tex -o paper/part.tex --force",
        "check paper/main.tex -o paper/style.sty --force",
        "derive notes.md -o notes.md",
        "derive paper/main.tex -o paper/part.tex --force",
        "derive poisson --templates layout --format markdown -o layout/body.txt --force",
        "generate paper/main.tex -o paper/main.tex --force",
        "generate script.py:model -o script.py --force",
        "fit gaussian table.csv --target y -o table.csv --force",
        "fit gaussian table.csv --target y --predict new.csv -o new.csv --force",
        "fit notes.md table.csv --target y -o notes.md",
        "build notes.md -o .",
        "build paper/main.tex -o paper --force",
        "build script.py:model -o . --force",
    ],
)
def test_no_command_overwrites_an_input(command):
    create_files(
        {
            "notes.md": MARKED_DOCUMENT,
            "paper/main.tex": r"\usepackage{style} \input{part}",
            "paper/part.tex": LIKELIHOOD,
            "paper/style.sty": "% no macros",
            "layout/derivation.md.jinja": '{% include "body.txt" %}',
            "table.csv": "x,y\n1,2\n2,3\n3,5\n",
            "new.csv": "x\n4\n",
            "layout/body.txt": "body",
            "script.py": SCRIPT,
        }
    )
    os.symlink("notes.md", "symlink.txt")
    os.link("notes.md", "hardlink.txt")
    expected = read_tree()
    with pytest.raises(SymlogitError, match="would overwrite the input"):
        run_command(command)
    assert read_tree() == expected


@pytest.mark.parametrize("source", ["notes.md", "main.tex", "script.py:model"])
def test_python_build_does_not_overwrite_the_source_of_a_model(source):
    contents = {"notes.md": MARKED_DOCUMENT, "main.tex": r"\input{part}", "part.tex": LIKELIHOOD}
    create_files(contents | {"script.py": SCRIPT})
    expected = read_tree()
    with pytest.raises(SymlogitError, match="would overwrite the input"):
        symlogit.build([symlogit.model(source)], ".", force=True)
    assert read_tree() == expected


@posix_only
def test_check_does_not_overwrite_redirected_standard_input():
    create_files({"notes.md": MARKED_DOCUMENT})
    with open("notes.md") as stdin:
        command = [sys.executable, "-m", "symlogit", "check", "-", "-o", "notes.md"]
        assert subprocess.run(command, stdin=stdin, capture_output=True).returncode == 2
    assert Path("notes.md").read_text() == MARKED_DOCUMENT


@pytest.mark.parametrize("other_name", ["a-b", "A_B"])
def test_build_rejects_models_whose_file_names_collide(other_name):
    loglik = -((symlogit.y - symlogit.eta) ** 2)
    with pytest.raises(SymlogitError, match="collide"):
        symlogit.build([symlogit.Model(name, loglik) for name in ("a b", other_name)], force=True)
    assert not read_tree()


@posix_only
@pytest.mark.parametrize("other_name", ["é.csv", "É.CSV", "e\u0301.csv", "symlink", "hardlink"])
def test_two_names_of_one_output_collide(other_name):
    create_files({"é.csv": ""})
    os.symlink("é.csv", "symlink")
    os.link("é.csv", "hardlink")
    with pytest.raises(SymlogitError, match="collide"):
        validate_outputs([Path("é.csv"), None, Path(other_name)], force=True)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o755, 0o444], ids=oct)
def test_replacing_a_file_through_a_symlink_keeps_the_link_and_the_mode(mode):
    create_files({"module.py": SIGNATURE})
    os.chmod("module.py", mode)
    os.symlink("module.py", "link.py")
    if mode == 0o444:
        with pytest.raises(SymlogitError, match="read-only"):
            write_files({Path("link.py"): "new"})
    write_files({Path("link.py"): "new"}, force=mode == 0o444)
    assert Path("link.py").is_symlink()
    assert Path("module.py").read_text() == "new"
    assert stat.S_IMODE(os.stat("module.py").st_mode) == mode


@posix_only
def test_pipes_devices_and_descriptors_are_written_in_place():
    os.mkfifo("pipe")
    create_files({"log.txt": "old "})
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe, open("log.txt", "a") as log:
        write_files(
            dict.fromkeys(map(Path, ["pipe", os.devnull, f"/dev/fd/{log.fileno()}"]), "new")
        )
        assert pipe.read() == "new"
    assert Path("pipe").is_fifo()
    assert Path(os.devnull).is_char_device()
    assert Path("log.txt").read_text() == "old new"


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_a_failed_write_restores_every_output(monkeypatch, error_type):
    create_files({"first": SIGNATURE, "last": SIGNATURE})
    expected, replace_file = read_tree(), os.replace

    def fail_on_last(source, target):
        if Path(source).read_text() == "fails":
            raise error_type
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", fail_on_last)
    with pytest.raises(error_type):
        write_files({Path("first"): "new", Path("a/b/created"): "new", Path("last"): "fails"})
    assert read_tree() == expected


@posix_only
def test_a_closed_output_pipe_exits_with_141_and_no_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor) as stdout:
        command = [sys.executable, "-m", "symlogit", "models"]
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")
