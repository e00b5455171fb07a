"""A server that cannot compile says so."""

import shutil

import pytest
from servers import eventually, point


def test_a_worker_that_was_upgraded_in_place(server, graphs, next_release, tmp_path):
    ours = shutil.which("opkiln-worker")
    program = point(tmp_path / "worker", ours)
    assert server.start("--worker-program", program).is_ready()
    point(program, next_release[0].with_name("opkiln-worker"))
    server.kill_workers()
    server.await_problem("workers", "restart the server")
    eventually(lambda: not server.is_ready())
    assert not server.run("status")["ready"]
    assert "another build" in server.call("compile", graphs / "000000.okg").stderr

    point(program, ours)
    server.await_no_problem()
    assert server.is_ready()
    assert server.run("warm", graphs)["compiled"] == 10


def test_it_does_not_start_with_a_worker_of_another_build(server, next_release):
    with pytest.raises(AssertionError, match="another build"):
        server.start("--worker-program", next_release[0].with_name("opkiln-worker"))
