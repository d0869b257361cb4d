"""Bad input is named, and nothing hangs."""
import os
import pathlib
import random
import re
import signal
import socket
import time

import pytest
from conftest import BUILD, FULL, SEED
from operations import await_shares, await_status


@pytest.mark.parametrize("tool, flags, named", [
    ("bw", "--frobnicate", "--frobnicate"), ("bw", "-s 3G", "3G"), ("bw", "-s 4x", "4x"),
    ("bw", "-n 0", "--iters"), ("bw", "-m 1500", "1500"), ("bw", "-x 9", "0 to 3"),
    ("bw", "-R", "rdma_cm"), ("bw", "--use_cuda=0", "--use_cuda"), ("bw", "-c UD", "UD"),
    ("bw", "-d mlx5_9", "mlx5_9"), ("bw", "-D 2 -f 1", "--margin"), ("bw", "-l 200", "--post_list"),
    ("bw", "--fault loss=x", "loss=x"), ("bw", "--fault loss=1%,plane=4", "plane=4"),
    ("bw", "--config missing.toml", "missing.toml"), ("bw", "--pcap /no/dir/x", "/no/dir/x"),
    ("bw", "--out_json_file /no/dir/x", "/no/dir/x"), ("lat", "-e", "--write_with_imm"),
    ("lat", "-q 2", "--qp"),
])
def test_bad_usage(lab, tool, flags, named):
    process = lab.tool(tool, flags + " 127.0.0.1")
    assert process.wait() == 2
    assert named in process.output


def test_a_second_subcommand_is_refused(lab):
    assert "doctor" in lab.mrc("stat", "doctor", status=2)


def test_a_path_mtu_that_the_port_cannot_carry(lab):
    config = lab.memif_config("server", "fd00::1", device='routing = "srv6"', port="mtu = 1500")
    process = lab.tool("bw", f"-m 4096 {config} 127.0.0.1")
    assert process.wait() == 2
    assert "MTU of 4228" in process.output and "-m 1024" in process.output


def test_unequal_options_are_named_at_both_ends(lab):
    for end in lab.pair("bw", "", server="-s 100 -q 2 -n 77", client="-s 200 -b --write_with_imm"):
        assert end.wait() == 2
        for word in ("--size", "100", "200", "--qp", "--bidirectional", "77", "--write_with_imm"):
            assert word in end.output


@pytest.mark.parametrize("old, new, status, named", [
    (b'"the version":"', b'"the version":"9.', 2, r"the version is (\S+) here and 9.\1 there"),
    (b'"mtu":4096', b'"mtu":0', 1, "not one of these tools"),
    (b'"options"', b'"opinions"', 1, "not one of these tools")])
def test_a_peer_of_another_version_or_make(lab, old, new, status, named):
    server = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    server.await_output("Waiting")
    with socket.create_connection(("127.0.0.1", lab.port), timeout=30) as peer:
        peer.sendall(peer.makefile("rb").readline().replace(old, new))
        assert server.wait(30) == status and re.search(named, server.output), server.output


def test_buffers_that_do_not_fit_are_refused_with_the_shortfall(lab):
    for end in lab.pair("bw", "-s 2G -q 4096 -t 1"):
        assert end.wait() == 1 and "the buffers need 8388608 MiB" in end.output


def test_no_plane_connects(lab):
    server = lab.memif_config("server", "fd00::1")
    lab.environment["MRC_LINK"] += "b"  # which names the sockets
    for end in lab.pair("bw", "", server, lab.memif_config("client", "fd00::2")):
        assert end.wait(30) == 1 and "no plane has a link after 3 s" in end.output


def test_ends_on_different_links_are_shown_a_config(lab):
    ends = (lab.tool("bw", "--bind_source_ip 127.0.0.1"),
            lab.tool("bw", "127.0.0.1", MRC_LINK=lab.environment["MRC_LINK"] + "b"))
    for end in ends:
        assert end.wait() == 2
        assert "[[port]]" in end.output


def test_no_server(lab):
    client = lab.tool("bw", "127.0.0.1")
    assert client.wait(30) == 1
    assert f"127.0.0.1 port {lab.port}" in client.output


def test_a_stranger_on_the_port_and_a_second_server(lab):
    server = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    server.await_output("Waiting")
    second = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    assert second.wait() == 1 and "Address already in use" in second.output
    with socket.create_connection(("127.0.0.1", lab.port)) as stranger:
        stranger.sendall(b"4.5\0\0\0")
        assert server.wait(30) == 1
    assert "not one of these tools" in server.output


@pytest.mark.parametrize("tool, fault", [("bw", "loss=100%"), ("lat", "down=0.3s..")])
def test_a_dead_data_path_is_reported_at_both_ends(lab, tool, fault):
    for end in lab.pair(tool, "-D 100", server=f"--fault {fault}"):
        assert end.wait(30) == 1
        assert "never answered" in end.output
        assert "fd00:6d:7263::1" in end.output and "fd00:6d:7263::2" in end.output


def test_a_65th_process_is_refused_but_can_query(lab):
    for _ in range(64):
        lab.start(BUILD / "tests/lifecycle", "write-to-itself", "stay").await_output("written")
    extra = lab.tool("bw", "127.0.0.1")
    assert extra.wait() == 1 and "MRC_LINK" in extra.output
    info = lab.start("ibv_devinfo", "-v", "-d", "mrc0", LD_PRELOAD=str(lab.programs / "libmrc.so"))
    assert info.wait() == 0 and "PORT_ACTIVE" in info.output


@pytest.mark.skipif(not FULL, reason="it waits for 11 s, so it is part of --full")
def test_a_client_waits_for_a_server_that_is_slow_to_start(lab):
    server = lab.tool("bw", "-n 5 --bind_source_ip 127.0.0.1")
    server.await_output("Waiting")
    server.popen.send_signal(signal.SIGSTOP)
    client = lab.tool("bw", "-n 5 127.0.0.1")
    time.sleep(11)
    server.popen.send_signal(signal.SIGCONT)
    assert [server.wait(), client.wait()] == [0, 0], server.output + client.output


def test_ctrl_c_ends_a_client_that_waits_for_a_silent_server(lab):
    lab.reservation.listen()
    lab.reservation.settimeout(30)
    client = lab.tool("bw", "127.0.0.1")
    with lab.reservation.accept()[0]:
        client.popen.send_signal(signal.SIGINT)
        assert client.wait(30) == 1 and "interrupted by SIGINT" in client.output


@pytest.mark.parametrize("command, sign", [
    ("mrc_write_bw -p {} --bind_source_ip 127.0.0.1", "Waiting"), ("mrc stat -w", "no process")])
def test_a_hang_up_stays_ignored_under_nohup(lab, command, sign):
    program, *flags = command.format(lab.port).split()
    process = lab.start("nohup", lab.programs / program, *flags)
    process.await_output(sign)
    status = pathlib.Path(f"/proc/{process.popen.pid}/status").read_text()
    assert int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16) & 1 << signal.SIGHUP - 1


def test_ctrl_c_ends_a_waiting_server(lab):
    server = lab.tool("lat", "--bind_source_ip 127.0.0.1")
    server.await_output("Waiting")
    server.popen.send_signal(signal.SIGINT)
    assert server.wait(30) == 1


def test_a_peer_stopped_briefly_is_waited_for_but_not_for_ever(lab):
    server, client = lab.pair("bw", "-D 100 --data_validation -u 1 --progress 100ms")
    client.await_output("#bytes")
    server.popen.send_signal(signal.SIGSTOP)
    time.sleep(0.5)  # This pause is far longer than the ACK timeout of -u 1.
    server.popen.send_signal(signal.SIGCONT)
    # The first new line of progress may count packets from before the stop.
    for _ in range(2):
        await_shares(server, any)
    assert client.popen.poll() is None
    client.popen.send_signal(signal.SIGSTOP)
    assert server.wait(30) == 1


def test_the_survivor_of_a_kill_exits_with_a_message(lab):
    """All on one link, so each round also starts from what a killed process left behind."""
    chance = random.Random(SEED)
    for turn in range(300 if FULL else 8):
        tool, flags = [("bw", ""), ("bw", "-b"), ("lat", ""), ("bw", "-s 64 -b")][turn // 2 % 4]
        ends = lab.pair(tool, f"-D 100 {flags}")
        ends[1].await_output("#bytes")
        time.sleep(0.01 + chance.random() * 0.04)
        ends[turn % 2].popen.kill()
        survivor = ends[1 - turn % 2]
        assert survivor.wait(30) == 1, survivor.output
        assert "127.0.0.1 closed the connection" in survivor.output
        ends[turn % 2].wait()
    lab.run("bw", "-n 10")
    assert not list(pathlib.Path("/dev/shm").glob(f"mrc-*/{lab.environment['MRC_LINK']}*"))


def test_a_blocked_stderr_does_not_hold_up_the_engine(lab):
    """The warning about a failed QP goes to a full pipe, and the process still answers."""
    os.mkfifo(lab.directory / "stderr")
    pipe = os.open(lab.directory / "stderr", os.O_RDWR | os.O_NONBLOCK)
    try:
        server = lab.tool("bw", "--run_infinitely --bind_source_ip 127.0.0.1")
        client = lab.start("sh", "-c", 'exec "$@" 2>stderr', "-", BUILD / "mrc_write_bw", "-p",
                           lab.port, "--run_infinitely", "127.0.0.1")
        client.await_output("#bytes")
        with pytest.raises(BlockingIOError):
            while True:
                os.write(pipe, b" ")
        server.popen.send_signal(signal.SIGSTOP)
        await_status(lab, client, lambda status: status["counters"]["qp_errors"] == 1)
    finally:
        os.close(pipe)
