"""mrc0 beside a Soft-RoCE device, on a kernel that has RDMA."""
import re

import pytest
from conftest import BUILD, FULL, ROOT
from guest import Guest

pytestmark = pytest.mark.skipif(not FULL, reason="boots a guest; part of --full")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    made = Guest(tmp_path_factory.mktemp("guest"))
    try:
        made.run("""modprobe -a veth crc32_generic rdma_rxe ib_uverbs &&
            ip link add va up type veth peer vb && ip link set vb up &&
            ip address add 10.9.0.1/24 dev va && rdma link add rxe0 type rxe netdev va""")
        yield made
    finally:
        made.close()


def write_bw(guest, route, device):
    tool = f"timeout 200 mrc run --via {route} ib_write_bw -F -n 50 -d {device}"
    output = guest.run(f"""{tool} >server.log 2>&1 & server=$!
        while kill -0 $server && ! ss -ltn | grep -q :18515; do sleep 0.2; done
        {tool} 127.0.0.1 && wait $server || {{ cat server.log; false; }}""")
    assert re.search(r"^ 65536 +50 ", output, re.M), output
    return output


def test_without_root_the_provider_says_what_it_needs(guest):
    output = guest.run(f"cp {BUILD}/mrc {BUILD}/libmrc.so.0 {BUILD}/libmrc-rdmav34.so .; "
                       "setpriv --reuid=65534 ./mrc run --via provider true", status=1)
    assert "rdma link add mrc0 type rxe" in output and "--via preload" in output


@pytest.mark.parametrize("route", ["provider", "preload", "standin"])
def test_each_route_beside_a_real_device(guest, route):
    listed = re.findall(r"^ +(\w+)\s+([0-9a-f]{6})[0-9a-f]{10}",
                        guest.run(f"mrc run --via {route} ibv_devices"), re.M)
    assert sorted(name for name, _ in listed) == ["mrc0", "rxe0"] and ("mrc0", "026d72") in listed
    assert "GID: 253:00:00:109:114:99" in write_bw(guest, route, "mrc0")
    assert ":255:255:10:09:00:01" in write_bw(guest, route, "rxe0")


def test_edge_cases_differ_from_soft_roce_only_as_the_docs_say(guest):
    def outcomes(text):
        return dict(re.findall(r"^(\w+, .*?): (sends .*)", text, re.M))

    theirs = outcomes(guest.run(f"timeout 280 {BUILD}/tests/edge_cases rxe0 1 100"))
    ours = outcomes(guest.run(
        f"MRC_LOG=off timeout 280 mrc run {BUILD}/tests/edge_cases mrc0 0 100"))
    assert ours == outcomes((ROOT / "tests/edge_cases/mrc0.txt").read_text())
    assert theirs.keys() == ours.keys()
    section = (ROOT / "docs/verbs.md").read_text().split("## Beside Soft-RoCE")[1]
    explained = re.findall(r'"(.*?)"', "".join(
        line.split("|")[1] for line in section.splitlines() if line.startswith("|")))
    assert {case: (theirs[case], outcome) for case, outcome in ours.items()
            if outcome != theirs[case] and not any(words in case for words in explained)} == {}
