"""Open MPI and MPICH."""
import re
import shutil
import subprocess

import pytest
from conftest import BUILD
from jobs import ALL_REDUCE, OPEN_MPI, RUN, check_crossed
from network import join
from sharing import share
from suite import conda, jobs  # noqa: F401

LAUNCHERS = {"Open MPI on UCX": ["mpirun.openmpi", *OPEN_MPI],
             "Open MPI on OFI": ["mpirun.openmpi", *OPEN_MPI, "--mca", "pml", "cm",
                                 "--mca", "mtl", "ofi"],
             "MPICH": ["mpiexec.mpich"]}


def check_netpipe(output):
    assert output.count("Integrity check passed") >= 30 and "failed" not in output, output
    check_crossed(output, 2, 1e7)


@pytest.mark.parametrize("mpi", LAUNCHERS)
def test_netpipe(jobs, mpi):  # noqa: F811
    program = "NPmpich2" if mpi == "MPICH" else "NPopenmpi"
    check_netpipe(jobs.run(*LAUNCHERS[mpi], "-np", 2, *RUN, program, "-i", "-n", 10))


def test_netpipe_on_a_newer_open_mpi(jobs, conda):  # noqa: F811
    check_netpipe(jobs.run(conda / "bin/mpirun", *OPEN_MPI, "-np", 2, *RUN, "sh", "-c",
                           f"LD_PRELOAD=$LD_PRELOAD:{conda}/lib/libmpi.so.40 NPopenmpi -i -n 10"))


HPCC_INPUT = """HPLinpack benchmark input file
A small problem on a grid of 2 by 2
HPL.out
8
1
400
1
40
0
1
2
2
16.0
1
2
1
4
1
2
1
1
1
1
1
1
2
64
0
0
1
8
#####
0
1200
0
40
"""


# Debian builds HPC Challenge only for Open MPI. This takes the source from the system's own mirror,
# and leaves the system's lists of packages alone.
BUILD_FOR_MPICH = r"""mkdir -p lists/partial
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' | sort -u |
        grep -E ' [a-z]+ main$' >sources.list
    apt="apt-get -qq -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
    $apt update; $apt source --tar-only hpcc; tar -xf hpcc_*.orig.tar.gz
    cd hpcc-*/; cp hpl/setup/Make.Linux_PII_FBLAS hpl/Make.mpich
    make arch=mpich ARCH=mpich CC=mpicc.mpich LINKER=mpicc.mpich MPinc= MPlib= LAlib='-lblas -lm' \
        F2CDEFS='-DAdd_ -DF77_INTEGER=int -DStringSunStyle' CCFLAGS='$(HPL_DEFS) -O1 -w'
    mv hpcc .."""


@pytest.fixture(scope="module")
def hpcc_for_mpich():
    directory = BUILD / "hpcc-mpich"
    if not (directory / "hpcc").exists():
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        subprocess.run(["sh", "-ec", BUILD_FOR_MPICH], cwd=directory, check=True, timeout=900)
    return directory / "hpcc"


@pytest.mark.parametrize("mpi", LAUNCHERS)
def test_hpc_challenge(lab, jobs, request, mpi):  # noqa: F811
    hpcc = request.getfixturevalue("hpcc_for_mpich") if mpi == "MPICH" else "hpcc"
    (lab.directory / "hpccinf.txt").write_text(HPCC_INPUT)
    check_crossed(jobs.run(*LAUNCHERS[mpi], "-np", 4, *RUN, hpcc), 4, 1e7)
    report = (lab.directory / "hpccoutf.txt").read_text()
    assert "\nSuccess=1\n" in report and "FAILED" not in report
    assert re.search(r"^MPIRandomAccess_Errors=0$", report, re.M)


def across_hosts(net, ranks):
    """Returns the start of an mpirun on host a that has `ranks` on each of a and b."""
    agent = net.lab.directory / "remote-shell"
    agent.write_text('#!/bin/sh\nshift\nexec nsenter --net=/run/netns/b unshare -u '
                     'sh -c "hostname b; export MRC_CONFIG=$PWD/b.toml; $*"\n')
    agent.chmod(0o755)
    return ["env", f"MRC_CONFIG={net.lab.directory}/a.toml", "mpirun.openmpi", *OPEN_MPI,
            "--mca", "plm_rsh_agent", agent, "--mca", "oob_tcp_if_include", "control",
            "--mca", "rtc", "^hwloc", "-H", f"localhost:{ranks},10.255.0.2:{ranks}"]


@pytest.mark.parametrize("transport", [[], ["--mca", "pml", "cm", "--mca", "mtl", "ofi"]],
                         ids=["UCX", "OFI"])
def test_a_cable_is_pulled_under_a_job(lab, net, jobs, transport):  # noqa: F811
    join(net, "back to back")
    job = jobs.start(*across_hosts(net, 1), *transport, "-np", 2, *RUN, *ALL_REDUCE, 200, "pulled")
    job.await_output("under way")

    def frames():
        return [int(count) for count in re.findall(
            r"^ *p\d: +\d+ +(\d+)", net.shell("sort /proc/net/dev", "b"), re.M)]

    before = frames()
    assert min(before) > 100
    net.shell("ip link set p0 down", "b")
    (lab.directory / "pulled").touch()
    assert job.wait() == 0 and job.output.count("is right") == 2, job.output
    check_crossed(job.output, 2, 400 * 2**17)
    assert frames()[1] - before[1] > 200 * 2**17 / 4096


@pytest.mark.parametrize("served", [False, True], ids=["kernel", "served"])
def test_four_ranks_on_each_host_share_its_ports(net, jobs, served):  # noqa: F811
    share(net, served)
    output = jobs.run(*across_hosts(net, 4), "-np", 8, *RUN, *ALL_REDUCE, 10)
    assert output.count("is right") == 8
    check_crossed(output, 8, 10 * 8 * 2**18)
