"""Programs that connect by rdma_cm."""
import re

import pytest
from jobs import RUN, check_crossed, totals
from suite import conda, jobs  # noqa: F401

PERFTEST = "-R -F -d mrc0 -n 500"
PAIRS = {
    "rping": ("rping -s -C 200 -S 20000 -V", "rping -c -a 127.0.0.1 -C 200 -S 20000 -V", 8e6),
    "rping on IPv6": ("rping -s -a ::1 -C 200 -V", "rping -c -a ::1 -C 200 -V", 2e4),
    "ucmatose": ("ucmatose -c 20", "ucmatose -c 20 -s 127.0.0.1", 4e4),
    "ucmatose, migrating": ("ucmatose -m", "ucmatose -m -s 127.0.0.1", 2e3),
    "rdma_client": ("rdma_server", "rdma_client -s 127.0.0.1", 32),
    "rstream": ("rstream -T v -S 65536", "rstream -s 127.0.0.1 -T v -S 65536", 1e8),
    **{f"ib_{tool} -R": (f"ib_{tool} {PERFTEST}", f"ib_{tool} {PERFTEST} 127.0.0.1", least)
       for tool, least in (("write_bw", 3e7), ("send_bw", 3e7), ("read_bw", 3e7), ("send_lat", 2e3),
                           ("atomic_bw", 4e3))}}


@pytest.mark.parametrize("name", PAIRS)
def test_a_server_and_its_client(jobs, name):  # noqa: F811
    server, client, least = PAIRS[name]
    output = jobs.pair(server.split(), client.split())
    check_crossed(output, 2, least)
    assert not re.search("mismatch|verification failed|mrc: (error|warning)", output), output


def test_rping_of_a_newer_rdma_core(jobs, conda):  # noqa: F811
    rping = [conda / "bin/rping", "-C", 200, "-V"]
    check_crossed(jobs.pair([*rping, "-s"], [*rping, "-c", "-a", "127.0.0.1"]), 2, 2e4)


@pytest.mark.parametrize("test,figure", [
    ("rc_lat", "latency"), ("rc_bw", "bw"), ("rc_rdma_read_bw", "bw"),
    ("ver_rc_fetch_add", "msg_rate"), ("ver_rc_compare_swap", "msg_rate")])
def test_qperf(jobs, test, figure):  # noqa: F811
    jobs.serve("qperf")
    output = jobs.run(*RUN, "qperf", "127.0.0.1", "-cm1", "-t", 1, test, "quit")
    assert re.search(rf"{figure} += +[1-9]", output), output
    assert sum(totals(output)[0]) > 1000


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_fio(jobs, verb):  # noqa: F811
    fio = "fio --name=job --thread --ioengine=rdma --port=8998 --bs=64k --size=10m".split()
    output = jobs.pair([*fio, "--rw=read", "--iodepth=16"],
                       [*fio, "--rw=write", f"--verb={verb}", "--hostname=127.0.0.1"])
    check_crossed(output, 2, 10 << 20)
