import functools
import subprocess

import pytest

from stmtprof.backends.choice import BACKENDS, open_debugger

from .harness import SOURCES, compile_program


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Compiles a file of programs/ once, into a directory whose name would upset a debugger's command."""

    @functools.cache
    def compile_once(source, *flags):
        directory = tmp_path_factory.mktemp("program") / "a \"b' $c"
        directory.mkdir()
        return compile_program(source, directory, *flags)

    return compile_once


@pytest.fixture(scope="package", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="package")
def shared_debugger(backend):
    """Sharing one saves its start-up, and tests that it can attach again after whatever went before."""
    debugger = open_debugger(backend)
    yield debugger
    debugger.close()


@pytest.fixture
def debugger(shared_debugger):
    yield shared_debugger
    shared_debugger.detach()


@pytest.fixture(params=[0, 300], ids=["few", "many"])
def crowd(request):
    """How many idle breakpoints to add. The GDB backend plants many in another way than few."""
    return request.param


@pytest.fixture
def service(program):
    """A running process of four threads, in a group of its own that job control can stop."""
    path = program("service.c").path
    with subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
        process.kill()


def pytest_collection_modifyitems(items):
    """The LLDB backend has only one way to plant."""

    def is_repetition(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return parameters.get("backend") == "lldb" and parameters.get("crowd")

    items[:] = [
        item for item in items if not (item.path.is_relative_to(SOURCES.parent) and is_repetition(item))
    ]
