"""A pytest fixture that gives each test a lab of its own. Copy it next to your tests.

`@pytest.mark.lab("-t", "cluster.topo")` passes options to `madlab serve`.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest


class Lab:
    """A running lab."""

    def __init__(self, socket: Path) -> None:
        self.environment = {**os.environ, "MADLAB_SOCKET": str(socket)}

    def madlab(self, *arguments: str, status: int = 0) -> str:
        """Runs a madlab command on the lab, checks its exit status, and returns its output."""
        ran = subprocess.run(
            ["madlab", *arguments], env=self.environment, capture_output=True, text=True, timeout=60
        )
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout

    def run(self, host: str, *program: str, status: int = 0) -> str:
        """Does the same for any program, on one of the lab's hosts."""
        return self.madlab("exec", "--on", host, "--", *program, status=status)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "lab(*options): the options of `madlab serve`")


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Lab]:
    marker = request.node.get_closest_marker("lab")
    socket = tmp_path / "lab.sock"
    command = ["madlab", "serve", "--socket", str(socket), *(marker.args if marker else ())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            # The server prints this line when the subnet is up and clients can join.
            assert server.stdout and server.stdout.readline().startswith("ready")
            yield Lab(socket)
        finally:
            server.terminate()
