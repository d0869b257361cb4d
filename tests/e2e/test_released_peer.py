"""Today's build talks to a build of the released commit, and reads its files as that does."""
import json
import re
import shutil
import subprocess
import tomllib

import pytest
from conftest import BUILD, FULL, ROOT
from network import join
from sharing import Transfer, serve

RELEASE = "330d9a4"

pytestmark = pytest.mark.skipif(not FULL, reason="building the release is part of --full")


def run(*command, **options):
    return subprocess.run(command, check=True, timeout=3600, **options)


@pytest.fixture(scope="module")
def released():
    """Returns the release's build directory, which later runs use again."""
    source = BUILD / f"release-{RELEASE}"
    if not (source / "build/build.ninja").exists():
        git = ["git", "-C", ROOT]
        if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", RELEASE]).returncode:
            pytest.skip(f"this copy of the source has no git history with commit {RELEASE}")
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        archive = run(*git, "archive", RELEASE, stdout=subprocess.PIPE).stdout
        run("tar", "-xC", source, input=archive)
        run("meson", "setup", "-Dtests=false", source / "build", source)
    # The build gives way to the polling programs of other tests.
    run("nice", "-n", "19", "ninja", "-C", source / "build", "-j", "2",
        "mrc", "mrc_write_bw", "mrc_mesh_bw", "libmrc-dpdk.so")
    return source / "build"


def start_ends(lab, builds, flags, **environment):
    """Each release has its own kind of default link, so the ends meet over memif."""
    ends = []
    for node, (role, last) in enumerate([("server", "--bind_source_ip"), ("client", "--out_json")]):
        lab.programs = builds[node]
        config = lab.memif_config(role, f"fd00::{node + 1}", 4, 'routing = "srv6"')
        ends.append(lab.tool("bw", f"{flags} {config} {last} 127.0.0.1", **environment))
    return ends


@pytest.mark.parametrize("fault", ["", "loss=2%,reorder=5%"])
@pytest.mark.parametrize("flags", ["-s 65536", "-s 5000 -q 4 --write_with_imm", "-s 65536 -b"])
@pytest.mark.parametrize("sender", ["released", "today"])
def test_a_verified_transfer_with_the_released_peer(lab, released, sender, flags, fault):
    flags += " -n 500 --data_validation"
    builds = (BUILD, released) if sender == "released" else (released, BUILD)
    server, client = start_ends(lab, builds, flags, MRC_FAULT=fault)
    assert [server.wait(), client.wait()] == [0, 0], server.output + client.output
    totals = json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]
    assert totals["bytes_verified"] >= 500 * int(flags.split()[1])
    assert totals["packets_resent"] > 0 or not fault


@pytest.mark.parametrize("released_rank", [0, 1])
def test_a_mesh_with_a_released_rank(lab, released, released_rank):
    ranks = [lab.start(*([released / "mrc_mesh_bw"] if rank == released_rank else
                         [BUILD / "mrc_mesh_bw", "--check"]),
                       "127.0.0.1", "--bind_source_ip", "127.0.0.1", "-p", lab.port, "-D", "0.5",
                       "--rank", rank, "--ranks", "2", "--out_json_file", "mesh.json",
                       *lab.memif_config(role, f"fd00::{rank + 1}").split())
             for rank, role in enumerate(["server", "client"])]
    assert [rank.wait() for rank in ranks] == [0, 0], ranks[0].output + ranks[1].output
    assert json.loads((lab.directory / "mesh.json").read_text())["slowest"]["gbps"] > 0
    assert ("Not examined" in ranks[0].output) == (released_rank == 1)


@pytest.mark.parametrize("flags", ["-s 1M -q 4", "-s 1M -q 4 -b --data_validation"])
@pytest.mark.parametrize("client_build", ["released", "today"])
def test_a_timed_run_with_the_released_peer(lab, released, client_build, flags):
    """The link is slow enough that today's ends would cancel their last writes."""
    flags += " -D 0.2 -t 2 --fault rate=30M"
    builds = (BUILD, released) if client_build == "released" else (released, BUILD)
    server, client = start_ends(lab, builds, flags)
    assert [server.wait(), client.wait()] == [0, 0], server.output + client.output
    assert json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]["packets_sent"]


@pytest.mark.parametrize("served", [False, True], ids=["kernel", "served"])
def test_a_released_peer_talks_to_a_host_that_shares_its_ports(net, released, served):
    join(net, "back to back")
    if served:
        serve(net, "a")
    neighbours = Transfer(net, "a", "a", 0)
    neighbours.await_progress()
    flags = ["-b", "-n", 500, "--data_validation", "--config"]
    ends = [net.start("a", BUILD / "mrc_write_bw", *flags, "a.toml"),
            net.start("b", released / "mrc_write_bw", *flags, "b.toml", "10.255.0.1")]
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    assert all("Data validation : passed" in end.output for end in ends)
    neighbours.finish()


def cabling(lab, file):
    """Returns a fabric's size, some hosts' addresses, and the routes of some switches."""
    size = json.loads(lab.mrc("plan", file, "--json"))
    addresses = [tomllib.loads(lab.mrc("plan", file, "--node", host))["device"]["address"]
                 for host in (0, size["nics"] // 2, size["nics"] - 1)]
    routes = {}
    if tomllib.loads(file.read_text())["fabric"].get("routing", "srv6") == "srv6":
        for tier in ("t0", "t1", "t2"):
            if switches := size[f"{tier}s_per_plane"]:
                name = f"p{size['planes'] - 1}.{tier}.{switches - 1}"
                config = lab.mrc("plan", file, "--switch", name, "--format", "linux")
                routes[name] = re.findall(r"(\S+/\d+) via (\S+) dev (\S+)", config)
                assert routes[name], config
    return {**size, "addresses": addresses, "routes": routes}


def setting(lab, file):
    """Returns the fabric, the faults and the flows' hosts that the simulator makes of a file."""
    result = json.loads(lab.mrc("sim", file, "--json"))
    return {**result["fabric"], "faults": [fault["what"] for fault in result["faults"]],
            "flows": [(flow["from"], flow["to"]) for flow in result["flows"]]}


def check_read_alike(lab, released, read, file):
    lab.programs = released
    then = read(lab, file)
    lab.programs = BUILD
    now = read(lab, file)
    assert {key: now[key] for key in then} == then, file


def test_released_fabric_files_describe_the_same_fabrics(lab, released):
    files = sorted(released.parent.glob("config/fabrics/*.toml"))
    assert len(files) == 5
    # These hosts would fit on one switch, but people may have cabled two tiers by these files.
    for hosts, radix in ((2, 4), (8, 64), (64, 64), (64, 512)):
        files.append(lab.directory / f"{hosts}-on-{radix}.toml")
        files[-1].write_text(f"[fabric]\nplanes = 4\nhosts = {hosts}\nradix = {radix}\n")
    for file in files:
        check_read_alike(lab, released, cabling, file)


def test_released_scenarios_describe_the_same_fabrics(lab, released):
    files = sorted(released.parent.glob("config/scenarios/*.toml"))
    assert len(files) == 19
    for file in files:
        text = file.read_text()
        fabric = lab.directory / f"fabric-of-{file.name}"
        fabric.write_text(re.search(r"^\[fabric\]\n(?:[^[\n].*\n)*", text, re.M)[0])
        check_read_alike(lab, released, cabling, fabric)
        short = lab.directory / file.name
        short.write_text('duration = "20us"\n' + re.sub(r"(?m)^(duration|sample) = .*", "", text))
        check_read_alike(lab, released, setting, short)
