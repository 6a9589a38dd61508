"""Runs the server that is installed with this package."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path

from gptape._errors import Error

EXECUTABLE = Path(__file__).with_name("bin") / "gptape-server"

_log = logging.getLogger("gptape.server")

# A socket's whole path may have 107 bytes.
_LONGEST_FOLDER = 80


class PrivateServer:
    """A server on a Unix socket in a folder that only this user can enter. It ends with this process."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        _check_installed()
        fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
        folder = tempfile.mkdtemp(prefix="gptape-", dir=None if fits else "/tmp")
        self.address = f"unix:{folder}/socket"
        settings = {**settings, "listen": self.address, "parent": os.getpid(), "drain-seconds": 0}
        options = [f"--{name}={value}" for name, value in settings.items()]
        environment = {name: value for name, value in os.environ.items() if name != "GPTAPE_TOKEN"}
        try:
            # In a session of its own, Ctrl-C at a prompt or in a notebook does not reach it.
            self.process = subprocess.Popen(
                [EXECUTABLE, *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,
                env={**environment, "SPDLOG_LEVEL": "debug"},  # The "gptape.server" logger does the filtering.
            )
        except (OSError, ValueError) as error:
            os.rmdir(folder)
            raise Error(f"cannot start {EXECUTABLE}: {error}") from None
        self.stop = weakref.finalize(self, _stop, self.process, folder, os.getpid())
        self._wait_until_listening(self.process.stdout or [])

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def _wait_until_listening(self, log: Iterable[str]) -> None:
        lines = []
        for line in log:
            lines.append(line)
            if "listening on" in line:
                _forward(lines)
                threading.Thread(target=_forward, args=[log], name="gptape log", daemon=True).start()
                return
        self.stop()
        raise Error(f"the server did not start: {''.join(lines).strip() or f'exit code {self.process.returncode}'}")


def _check_installed() -> None:
    if not EXECUTABLE.exists():
        raise Error("this gptape was installed without its server; give the address of one that is running")


def _forward(lines: Iterable[str]) -> None:
    for line in lines:
        _log.log(logging.WARNING if " warning: " in line else logging.INFO, "%s", line.rstrip())


def _stop(process: "subprocess.Popen[str]", folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's server alone.
        process.kill()  # It stores nothing, so there is nothing to wait for.
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    """The `gptape-server` command."""
    try:
        _check_installed()
    except Error as error:
        sys.exit(str(error))
    os.execv(EXECUTABLE, [EXECUTABLE.name, *sys.argv[1:]])
