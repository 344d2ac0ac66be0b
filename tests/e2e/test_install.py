"""An installed copy, run from another folder with nothing configured."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests.e2e.process import Installation, signed_in
from tests.releases.test_samples import THIS_RELEASE
from tests.support import eventually, missing

PROJECT = Path(__file__).parents[2]
SHIPPED = (
    "bot",
    "channels",
    "storage",
    "deploy",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    ".gitignore",
)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def as_wheel(source):
    """By way of the sdist, so that a file which that lacks is missed here too."""
    run(sys.executable, "-m", "build", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def as_repository(source):
    if not shutil.which("git"):
        missing("git is not installed")
    git = "git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org"
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Test")
    return f"git+{source.as_uri()}"


each_form = pytest.mark.parametrize("form", [as_wheel, as_repository])


def install(form, folder, *options):
    """Into a new environment, from a copy of the project that is then removed."""
    source, venv = folder / "source", folder / "venv"
    source.mkdir()
    run("cp", "-R", *(PROJECT / name for name in SHIPPED), source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = sys.executable, "-m", "pip", "--python", venv / "bin/python"
    run(*pip, "install", "--no-compile", *options, form(source))
    shutil.rmtree(source)
    return venv


@pytest.fixture
def command(form, tmp_path):
    venv = install(form, tmp_path, "--no-deps")
    # This lends our dependencies. A folder named in a .pth file has its own .pth files ignored,
    # so the editable path to the project does not come along.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(str(Path(typer.__file__).parents[1]))
    return venv / "bin/tidings"


@each_form
async def test_with_nothing_configured_a_dropped_file_gives_an_alert(command, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    tidings = Installation(tmp_path / "elsewhere", command=command)
    # HTTP and embeddings stay off: the port may be taken, and the model would be downloaded.
    del tidings.env["TIDINGS_HOME"]
    try:
        running = await tidings.spawn()
        await running.type('hello\n/watch "invoice"')
        await eventually(lambda: "Watching" in running.output or running.process.returncode)
        assert "set TIDINGS_MODEL" in running.output, running.log

        [inbox] = tidings.folder.rglob("users/owner/inbox")
        assert str(inbox) in running.output
        (inbox / "mail.txt").write_text("Your invoice 42 is due.")
        await eventually(lambda: "invoice 42" in running.output)
        assert await running.terminate() == 0
        assert running.log == "" and (inbox.parents[2] / "tidings.db").exists()
    finally:
        await tidings.close()


@each_form
@pytest.mark.slow
@pytest.mark.timeout(1200)
async def test_with_its_own_dependencies_it_does_the_main_job(form, tmp_path):
    """This downloads every dependency, at its newest version and without those for development."""
    venv = install(form, tmp_path)
    [packages] = venv.glob("lib/*/site-packages")
    assert files_of(packages) == files_of(PROJECT)
    (tmp_path / "elsewhere").mkdir()
    tidings = Installation(tmp_path / "elsewhere", command=venv / "bin/tidings")
    tidings.with_http()
    try:
        assert (await tidings.cli("--version")).output == f"tidings {THIS_RELEASE.name}\n"
        demo = await tidings.cli("demo")
        assert "No reply from Marco" in demo.output and demo.log == ""

        service, chat = await tidings.start(), await tidings.spawn("chat")
        await chat.type('/watch "invoice"')
        await eventually(lambda: "Watching" in chat.output)
        (tidings.home / "users/owner/inbox/mail.txt").write_text("Your invoice 42 is due.")
        await eventually(lambda: "invoice 42" in chat.output)
        async with signed_in((await tidings.cli("dashboard")).output.strip()) as (_, page):
            assert "invoice 42" in page.text
        await chat.type("/language de\n/tasks")
        await eventually(lambda: "eine Regel" in chat.output)
        assert await service.terminate() == 0 and "ERROR" not in service.log
    finally:
        await tidings.close()
        shutil.rmtree(venv)


def files_of(root):
    found = (path for name in ("bot", "channels", "storage") for path in (root / name).rglob("*"))
    return {path.relative_to(root) for path in found if path.is_file() and path.suffix != ".pyc"}
