"""What `mrc run` adds to the verbs: device files, variables, rdma_cm, and its closing line."""
import re
import subprocess

import pytest
from conftest import BUILD
from jobs import ALL_REDUCE, OPEN_MPI, RUN, Jobs, check_crossed

UNUSED = "mrc: the program ended without having used mrc0\n"
PORT = "/sys/class/infiniband/mrc0/ports/1"


def exported_by(library):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / library], text=True)
    return set(re.findall(r" T (_?ibv_\S+)", symbols))


def test_the_preload_has_every_verb_and_loads_nothing(lab):
    assert exported_by("libmrc-preload.so") == exported_by("libmrc.so") != set()
    maps = lab.mrc("run", "/usr/bin/python3", "-c", "import ctypes; ctypes.CDLL('libibverbs.so.1');"
                   "print(open('/proc/self/maps').read())")
    assert "libmrc-preload" in maps and not re.search(r"libmrc\.so|libstdc\+\+", maps)


def test_the_preloads_dlvsym_searches_from_its_caller(lab):
    """RTLD_NEXT from the program finds the preload's verb, and from the preload it would not."""
    (lab.directory / "next.c").write_text("""#include <dlfcn.h>
        int main(void) { return !dlvsym(RTLD_NEXT, "ibv_alloc_pd", "IBVERBS_1.1"); }""")
    subprocess.run(["cc", "-D_GNU_SOURCE", "next.c"], cwd=lab.directory, check=True)
    lab.mrc("run", "./a.out")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_scripts_find_the_device(lab, shell):
    script = f"""for device in /sys/class/infiniband/mrc*; do test -d $device && echo $device; done
        cat {PORT}/gid_attrs/types/3 {PORT}/gids/0; read state <{PORT}/state; echo $state
        ls -l /sys/class/infiniband/ {PORT} /dev/infiniband >/dev/null
        test -c /dev/infiniband/mrc0 -a -w /dev/infiniband/mrc0
        find /sys/class/infiniband/mrc0 -name link_layer -exec cat {{}} +
        cd {PORT}; cat rate; test ! -e /sys/class/infiniband/mrc00"""
    assert lab.mrc("run", shell, "-ec", script, MRC_LOG="off").splitlines() == [
        "/sys/class/infiniband/mrc0", "RoCE v2", "fd00:006d:7263:0000:0000:0000:0000:0001",
        "4: ACTIVE", "Ethernet", "100 Gb/sec (4X EDR)"]


def test_the_files_agree_with_the_verbs(lab):
    first_end = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    lab.await_listener(first_end)
    shown = lab.mrc("run", "/usr/bin/python3", "-c", f"""import pyverbs.device
context = pyverbs.device.Context(name="mrc0")
print(context.query_gid(1, 0), open("{PORT}/gids/0").read())""")
    assert shown.split() == ["fd00:006d:7263:0000:0000:0000:0000:0002"] * 2
    guid = lab.mrc("run", "cat", "/sys/class/infiniband/mrc0/node_guid", MRC_LOG="off").strip()
    assert re.search(rf"node_guid:\s+{guid}\n", lab.mrc("run", "ibv_devinfo", "-d", "mrc0"))


def variables(lab, *flags, launcher=(), **environment):
    output = lab.mrc("run", *flags, "env", launcher=launcher, **environment)
    return dict(re.findall(r"^(\w+)=(.*)", output, re.M))


def test_the_users_variables_win(lab):
    assert variables(lab, "--variables")["OMPI_MCA_pml"] == "ucx,ob1"
    found = variables(lab, "--variables", UCX_TLS="rc_v,sm", OMPI_MCA_btl="tcp,self")
    assert (found["UCX_TLS"], found["UCX_NET_DEVICES"]) == ("rc_v,sm", "mrc0:1")
    assert "OMPI_MCA_pml" not in found and "UCX_TLS" not in variables(lab, "--no-variables")


def test_a_real_device_stays_listed_and_keeps_its_programs(lab, net):
    host = [*net.enter, "unshare", "-m", "sh", "-ec", """mount -t tmpfs none /sys/class
        mkdir -p /sys/class/infiniband/mlx5_0; echo real >/sys/class/infiniband/mlx5_0/node_desc
        exec "$@" """, "-"]
    assert lab.mrc("run", "sh", "-c", "cat /sys/class/infiniband/*/node_desc", launcher=host,
                   MRC_LOG="off") == "real\nmrc0\n"
    found = variables(lab, launcher=host)
    assert found["MRC_RUN_RDMA_CM"] == "0" and "NCCL_IB_HCA" not in found
    found = variables(lab, "--rdma-cm", "--variables", launcher=host)
    assert (found["MRC_RUN_RDMA_CM"], found["NCCL_IB_HCA"]) == ("1", "=mrc0")
    assert "needs the preload" in lab.mrc("run", "--rdma-cm", "--via", "standin", "true", status=2)


PREPARES = "import pyverbs.device as d, pyverbs.pd as p; p.PD(d.Context(name='mrc0'))"


@pytest.mark.parametrize("command,said", [
    (["true"], UNUSED), (["sleep", "0"], UNUSED), (["sh", "-c", "/bin/true; /bin/true"], UNUSED),
    ([*RUN, "true"], UNUSED), (["sh", "-c", "ibv_devinfo >/dev/null; :"], ""),
    (["/usr/bin/python3", "-c", PREPARES],
     "mrc: the program opened mrc0, but ended without having used it\n")])
def test_an_unused_device_is_mentioned_once(lab, command, said):
    assert lab.mrc("run", *command) == said
    assert lab.mrc("run", *command, MRC_LOG="error") == ""


def test_rping(net):
    flags = ["-C", 100, "-S", 10000, "-V"]
    output = Jobs(net, "loss=0.5%").pair(["rping", "-s", *flags],
                                         ["sh", "-c", 'rping "$@"; exit $?', "-",
                                          "-c", "-a", "127.0.0.1", *flags])
    check_crossed(output, 2, 100 * 20000)
    assert "mismatch" not in output


def test_a_killed_peer_is_a_disconnect(net):
    jobs = Jobs(net)
    server = jobs.serve("rping", "-s", "-a", "::")
    client = net.start("a", *RUN, "stdbuf", "-oL", "rping", "-c", "-a", "127.0.0.1", "-v")
    client.await_output("rdma-ping-3")
    client.popen.kill()
    server.await_output("server DISCONNECT EVENT")


@pytest.mark.parametrize("environment,said", [
    ({"MRC_LINK": "another"}, "it is on another link"),
    ({"MRC_CM_PORT_OFFSET": "1"}, "RDMA_CM_EVENT_REJECTED, error 8"),
    ({"MRC_CM_PORT_OFFSET": "many"}, "it must be a number from 0 to 64511")])
def test_a_refused_client_is_told_why(net, environment, said):
    jobs = Jobs(net)
    jobs.serve("rping", "-s")
    client = jobs.start(*RUN, "rping", "-c", "-a", "127.0.0.1", **environment)
    assert client.wait() not in (0, 124) and said in client.output, client.output


def test_an_mpi_job_needs_no_flags(net):
    output = Jobs(net).run("mpirun.openmpi", *OPEN_MPI, "-np", 2, *RUN, *ALL_REDUCE, 20)
    assert output.count("is right") == 2
    check_crossed(output, 2, 20 * 2**18)
