from concurrent.futures import ThreadPoolExecutor

from servers import eventually, graph

import opkiln


def test_a_python_batch_goes_on_after_the_server_is_killed(server):
    client = opkiln.Client(server.start("--workers", "1").address, timeout=120)
    with ThreadPoolExecutor() as pool:
        kernels = pool.submit(client.compile_all, map(graph, range(600)))
        eventually(lambda: server.metric("opkiln_compiles_total") >= 20)
        server.kill()
        server.start()
        assert len(kernels.result()) == 600
    status = server.run("status")
    assert 0 < status["hits"] + status["misses"] < 600
