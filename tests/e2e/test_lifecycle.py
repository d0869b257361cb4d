"""The library in a process that forks, execs, cancels threads, exits or lacks descriptors."""
import os
import pathlib
import re
import time

import pytest
from conftest import BUILD, FULL
from network import join

PROGRAM = BUILD / "tests/lifecycle"
EVERY_LINK = [("rings", "early"), ("memif", "early"), ("memif", "late"), ("veth", "early")]


class Link:
    """Starts scenarios of tests/lifecycle at the two ends of the default link, of memif ports or
    of veth cables. The end that opens its device first has the memif servers."""

    def __init__(self, lab, kind, net=None):
        self.lab, self.kind, self.net = lab, kind, net
        self.roles = {"a": "server", "b": "client"}

    def start(self, host, *command, **environment):
        if self.net:
            return self.net.start(host, *command, MRC_CONFIG=f"{host}.toml", **environment)
        if self.kind == "memif":
            flags = self.lab.memif_config(self.roles[host], f"fd00::{host}", planes=4)
            environment["MRC_CONFIG"] = flags.split()[1]
        return self.lab.start(*command, **environment)

    def serve(self, *arguments):
        if "late" in arguments:
            self.roles = {"a": "client", "b": "server"}
        server = self.start("a", PROGRAM, "serve", *arguments)
        server.await_output("listening")
        return server

    def client(self, *arguments, **environment):
        return self.start("b", PROGRAM, *arguments, **environment)


@pytest.fixture
def link(lab, request):
    if (kind := getattr(request, "param", "rings")) != "veth":
        return Link(lab, kind)
    net = request.getfixturevalue("net")
    join(net, "back to back")
    return Link(lab, kind, net)


def finish(process):
    assert process.wait(30) == 0, process.output
    return process.output


def await_line(process, pattern):
    """Waits for a line that a child of the process prints, perhaps after the process has ended."""
    deadline = time.monotonic() + 30
    while not (found := re.search(pattern, process.output)):
        assert time.monotonic() < deadline and "does not hold" not in process.output, process.output
        time.sleep(0.005)
    return found


@pytest.mark.parametrize("how", ["exec", "fork"])
@pytest.mark.parametrize("link, server", EVERY_LINK, indirect=["link"])
def test_a_child_that_outlives_its_parent_holds_nothing_of_the_device(link, server, how):
    link.serve(server)
    parent = link.client("leave-child", how, MRC_PCAP="frames.pcap")
    with parent.popen.stdin:
        finish(parent)
        child = pathlib.Path("/proc", await_line(parent, r"child (\d+)\n")[1])
        held = [os.readlink(fd) for fd in (child / "fd").iterdir() if int(fd.name) > 2]
        # A forked child has a socket pair of its own for the context, and one for the channel.
        assert [name.split(":")[0] for name in held] == ["socket"] * (4 if how == "fork" else 0)
        assert not re.search("memfd:|socket:|SYSV", (child / "maps").read_text())
        finish(link.client("write-to-server"))


@pytest.mark.parametrize("link, capture", [("rings", "frames.pcap"), ("memif", ""), ("veth", "")],
                         indirect=["link"])
def test_only_the_waits_for_an_event_are_cancelled(link, capture):
    link.serve()
    finish(link.client("cancel", MRC_PCAP=capture))


@pytest.mark.parametrize("link, server", [("memif", "early"), ("memif", "late")], indirect=["link"])
def test_a_peer_leaves_and_another_comes_while_descriptors_are_short(link, server):
    first = link.serve(server)
    client = link.client("lack-descriptors")
    client.await_output("no descriptors")
    first.popen.kill()
    first.wait()
    client.await_that(lambda output: re.search("cannot connect.*RLIMIT_NOFILE, is 3", output))
    link.serve()
    client.popen.stdin.write(b"\n")
    finish(client)


@pytest.mark.parametrize("link, server", EVERY_LINK, indirect=["link"])
def test_each_descriptor_limit_works_or_is_named(link, server):
    for limit in range(4, 64):
        peer = link.serve(server)
        client = link.start("b", "prlimit", f"--nofile={limit}", PROGRAM, "write-to-server")
        if client.wait(30) == 0:
            assert limit > 4 and client.output == ""
            return
        assert client.wait() == 1, client.output
        assert f"is {limit}; raise it with `ulimit -n`" in client.output, client.output
        peer.popen.kill()
        peer.wait()
    pytest.fail("no limit was enough")


def test_a_memif_servers_socket_file_does_not_stop_the_next_run(lab):
    socket, config = lab.directory / "memif", lab.directory / "mrc.toml"
    config.write_text('[device]\naddress = "fd00::1"\n[[port]]\n'
                      f'device = "net_memif0,role=server,socket-abstract=no,socket={socket}"\n')
    lab.environment["MRC_CONFIG"] = str(config)

    first = lab.start(PROGRAM, "write-to-itself", "stay")
    first.await_output("written")
    rival = lab.start(PROGRAM, "write-to-itself")
    assert rival.wait(30) == 1 and "in use" in rival.output and socket.is_socket()
    first.popen.kill()
    first.wait()
    finish(lab.start(PROGRAM, "write-to-itself"))
    assert not socket.exists()

    socket.write_text("someone's file")
    assert lab.start(PROGRAM, "write-to-itself").wait(30) == 1 and socket.is_file()


@pytest.mark.parametrize("link, device",
                         [("rings", "close"), ("memif", "close"), ("veth", "leave-open")],
                         indirect=["link"])
def test_the_process_ends_with_the_programs_last_thread(link, device):
    link.serve()
    client = link.client("exit-main-thread", device)
    client.await_output("main ends")
    time.sleep(0.6)  # The library looks twice in this time, and must not end the process yet.
    client.popen.stdin.write(b"\n")
    assert finish(client).endswith("the last thread ends\nthe exit handler runs\n")


def test_exit_handlers_and_destructors_can_use_the_device(link):
    link.serve()
    client = link.client("use-device-at-exit", BUILD / "tests/liblate_destructor.so")
    assert finish(client).count("written at exit") == 2
    sockets = pathlib.Path(f"/dev/shm/mrc-{os.geteuid()}")
    assert not list(sockets.glob(f"ctl.*.{client.popen.pid}"))


def test_a_child_that_cannot_have_the_gid_is_told_so(link):
    assert "open the device again" in finish(link.client("fork-after-gid"))


def test_a_daemon_keeps_its_gid(link):
    holder_of_first_end = link.serve()
    daemon = link.client("become-daemon")
    finish(daemon)
    holder_of_first_end.popen.kill()
    holder_of_first_end.wait()
    daemon.popen.stdin.write(b"\n")
    await_line(daemon, "has kept its GID")


def test_a_child_shares_no_keys_and_no_events_with_its_parent(link):
    assert len(set(re.findall(r"rkey (\d+)", finish(link.client("fork-before-gid"))))) == 2


def test_an_ev_event_cq_stays_with_the_parent(link):
    finish(link.client("fork-with-ev-event-cq"))


@pytest.mark.skipif(not FULL, reason="the refusal takes five seconds, so it is part of --full")
def test_an_ev_event_cq_outlasts_a_refused_destruction(link):
    finish(link.client("refuse-destruction"))
