import asyncio
import io
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pytest

from channels.messages import Button, Sender, Text
from channels.protocol import SendError
from channels.terminal.channel import TerminalChannel
from tests.channels.rigs import PipeRig, Rig
from tests.support import eventually


async def at_once():
    pass


def terminal_on(stdin, stdout):
    return TerminalChannel("me", Sender("me", "Ada"), at_once, stdin, stdout)


class ScreenRig(Rig):
    """The channel on a real pseudo-terminal."""

    def __init__(self):
        self._master, slave = pty.openpty()
        os.set_blocking(self._master, False)
        self.stdin, self.stdout = os.fdopen(slave), os.fdopen(os.dup(slave), "w")
        self._output = b""
        super().__init__(terminal_on(self.stdin, self.stdout), None, "me")

    async def type(self, keys):
        await eventually(lambda: self.editing)
        os.write(self._master, keys.encode())

    @property
    def editing(self):
        return not termios.tcgetattr(self.stdin)[3] & termios.ICANON

    @property
    def screen(self):
        try:
            while True:
                self._output += os.read(self._master, 65536)
        except BlockingIOError:
            return re.sub(r"\x1b\[[?\d;]*[A-Za-z]", "", self._output.decode(errors="replace"))

    async def __aexit__(self, *error):
        self.stdin.close()
        self.stdout.close()
        os.close(self._master)


@pytest.fixture
async def pipe():
    async with PipeRig() as rig:
        yield rig


@pytest.fixture
async def tty(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    async with ScreenRig() as rig:
        yield rig


async def test_a_piped_line_waits_for_the_answer_before_it_but_stop_does_not(pipe):
    pipe.answer_ready.clear()
    pipe.say("one\n\n/stop\ntwo")
    async with pipe.listening():
        await eventually(lambda: pipe.waits)
        assert pipe.inbox.contents == [Text("one"), Text("/stop")]
        pipe.answer_ready.set()
        await pipe.inbox.holds(3)


async def test_the_end_of_a_pipe_waits_for_the_last_answer(pipe):
    pipe.answer_ready.clear()
    pipe.keyboard.write(b"bad \xff byte, no newline")
    pipe.keyboard.close()
    async with pipe.listening():
        await eventually(lambda: pipe.waits)
        assert not pipe.channel.ended.is_set()
        pipe.answer_ready.set()
        await pipe.channel.ended.wait()
    assert pipe.inbox.contents == [Text("bad \ufffd byte, no newline")]


async def test_input_can_be_a_file_or_a_string(tmp_path):
    (tmp_path / "script").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    with (tmp_path / "script").open() as file:
        for stdin in (file, io.StringIO("one\ntwo")):
            rig = Rig(terminal_on(stdin, io.StringIO()), None, "me")
            async with rig.listening():
                await rig.channel.ended.wait()
            assert rig.inbox.contents == [Text("one"), Text("two")]


async def test_waiting_for_input_takes_no_thread(pipe):
    before = set(threading.enumerate())
    async with pipe.listening():
        await pipe.healthy()
        await asyncio.sleep(0)
    assert set(threading.enumerate()) <= before


async def test_buttons_are_shown_as_commands(pipe):
    await pipe.reply("Sure?", buttons=[Button("Yes\x1b", "/yes 1"), Button("No", "/no 1")])
    assert pipe.screen == "Sure?\n  Yes\ufffd: /yes 1\n  No: /no 1\n"


async def test_closed_output_ends_the_chat_and_keeps_the_message(pipe):
    pipe.stdout.close()
    with pytest.raises(SendError):
        await pipe.reply("hello")
    assert pipe.channel.ended.is_set()


def test_a_pipe_loads_no_screen_libraries():
    check = "import sys, channels.terminal.channel\n"
    check += "print({'rich', 'prompt_toolkit'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", check], cwd=root, env={}) == b"set()\n"


async def test_a_terminal_has_editing_and_history_and_ends_at_ctrl_d(tty):
    async with tty.listening():
        await tty.type("helo\x1b[Dl\r")
        await tty.inbox.holds(1)
        await tty.type("x")
        await eventually(lambda: "x" in tty.screen)
        await tty.type("\x1b[A\r")
        await tty.inbox.holds(2)
        await tty.type("\x04")
        await eventually(tty.channel.ended.is_set)
    assert tty.inbox.contents == [Text("hello"), Text("hello")]


async def test_a_message_does_not_garble_the_line_being_typed(tty):
    async with tty.listening():
        await tty.type("half a")
        await eventually(lambda: "half a" in tty.screen)
        await tty.reply("**Alert** <kept>\nsecond \x1b]0;title\x07", resent=True)
        await eventually(lambda: re.search(r"Alert <kept> *\r\nsecond.*> half a", tty.screen, re.S))
        await tty.type(" line\r")
        await tty.inbox.holds(1)
    assert tty.inbox.contents == [Text("half a line")]
    assert "\x1b]" not in tty.screen


URL = "http://127.0.0.1:8787/sign-in?token=" + "a_b-C" * 30


@pytest.mark.parametrize("markdown", ["Go: <{}>", "Go: {}", "- > [Go]({})", "```\nGo {}\n```"])
async def test_a_link_is_whole_and_shown_once(tty, markdown):
    async with tty.listening():
        await tty.reply(markdown.format(URL) + "\n\n" + "Other words wrap. " * 9 + "End.")
        await eventually(lambda: "End." in tty.screen)
    assert tty.screen.count(URL) == tty.screen.count("http") == 1
    assert max(len(line) for line in tty.screen.splitlines() if "wrap" in line) <= 80


async def test_ctrl_c_drops_the_line_and_then_ends_the_chat(tty):
    async with tty.listening():
        await tty.type("oops\x03kept\r")
        await tty.inbox.holds(1)
        await tty.type("\x03")
        await eventually(tty.channel.ended.is_set)
    assert tty.inbox.contents == [Text("kept")]


async def test_cancelling_gives_the_terminal_back(tty):
    async with tty.listening():
        await eventually(lambda: tty.editing)
    assert not tty.editing
