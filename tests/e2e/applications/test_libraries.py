"""libfabric, UCX, Gloo and NCCL."""
import pathlib
import subprocess
import sys

import pytest
from conftest import SEED
from jobs import ADDRESS, RUN, check_crossed
from suite import conda, jobs  # noqa: F401

HERE = pathlib.Path(__file__).parent


@pytest.mark.parametrize("size", [64, 1 << 20])
@pytest.mark.parametrize("origin", ["Debian", "conda-forge"])
def test_fi_pingpong(jobs, request, origin, size):  # noqa: F811
    command = ["fi_pingpong", "-p", "verbs;ofi_rxm", "-e", "rdm", "-S", size, "-I", 50, "-c"]
    # conda-forge has only the library.
    environment = {} if origin == "Debian" else {
        "LD_PRELOAD": str(request.getfixturevalue("conda") / "lib/libfabric.so.1")}
    output = jobs.pair(command, [*command, ADDRESS], **environment)
    check_crossed(output, 2, 100 * size)
    assert "mrc: error" not in output


@pytest.mark.parametrize("test", ["tag_bw -s 1048576", "tag_lat -s 8", "ucp_put_bw -s 65536",
                                  "ucp_get -s 65536", "ucp_fadd -s 8"])
@pytest.mark.parametrize("origin", ["Debian", "conda-forge"])
def test_ucx_perftest(jobs, request, origin, test):  # noqa: F811
    prefix = pathlib.Path("/usr") if origin == "Debian" else request.getfixturevalue("conda")
    program = prefix / "bin/ucx_perftest"
    output = jobs.pair([program], [program, "127.0.0.1", "-n", 200, "-w", 20, "-t", *test.split()])
    check_crossed(output, 2, 200 * int(test.split()[-1]))
    assert "Final:" in output and "UCX  ERROR" not in output and "UCX  WARN" not in output


def finish_together(processes, text):
    """These programs stay until they read a line."""
    for process in processes:
        process.await_output(text)
    for process in processes:
        process.popen.stdin.write(b"\n")
    assert [process.wait() for process in processes] == [0] * len(processes)
    return "".join(process.output for process in processes)


@pytest.fixture(scope="module")
def gloo(tmp_path_factory):
    program = tmp_path_factory.mktemp("gloo") / "all_reduce"
    subprocess.run(["c++", "-O1", HERE / "gloo_all_reduce.cpp", "-o", program, "-lgloo",
                    "-libverbs", "-pthread"], check=True)
    return program


def test_gloo(jobs, gloo):  # noqa: F811
    ranks = [jobs.start(*RUN, gloo, rank, 3, ".") for rank in range(3)]
    check_crossed(finish_together(ranks, "the sums are right"), 3, 3 * 50 * 2 * 2**18)


@pytest.mark.parametrize("qps", ["1", "2"])
def test_nccls_infiniband_transport(jobs, conda, qps):  # noqa: F811
    def end(role):
        return jobs.start(*RUN, sys.executable, HERE / "nccl_transport.py",
                          conda / "lib/libnccl.so.2", role, "handle", SEED,
                          NCCL_IB_QPS_PER_CONNECTION=qps, NCCL_DEBUG="WARN")

    receiver = end("receive")
    receiver.await_output("listening")
    check_crossed(finish_together([receiver, end("send")], "messages are right"), 2, 1e7)
