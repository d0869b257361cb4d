"""mrc stat."""
import glob
import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess

import pytest
from conftest import BUILD, FULL
from operations import await_status, own_address, sender_of

AWKWARD = 'a"b\\\x1b[1m\n\udcff'


def test_the_counters_add_up_over_planes_qps_and_evs(lab):
    sender = sender_of(lab, "--fault loss=1%,plane=3 --fault corrupt=1%,plane=3")
    status = await_status(lab, sender, lambda status: status["counters"]["packets_resent"] > 100)
    rate = status["counters"]["send_gbps"]
    assert sum(plane["send_gbps"] for plane in status["planes"]) == pytest.approx(rate)
    busiest = status["qps"][0]
    assert busiest["packets_resent"] > 100 and busiest["rtt_ns"] > 0 and busiest["window_bytes"] > 0
    assert busiest["packets_sent"] >= status["counters"]["packets_sent"] - 1000
    lost = [sum(ev["packets_lost"] for ev in status["evs"] if ev["plane"] == plane)
            for plane in range(4)]
    assert lost[3] > sum(lost[:3])

    text = lab.mrc("stat", "-i", "100ms")
    assert text.count("mrc_write_bw (pid") == 2 and re.search(r"Drops: .*\d+ bad_icrc", text)
    assert re.search(r"^p3/0x\w{8} ", text, re.M)


@pytest.fixture
def awkward(lab):
    """A server whose name needs escaping everywhere, and its client."""
    os.symlink(BUILD / "mrc_write_bw", lab.directory / AWKWARD)
    server = lab.start(lab.directory / AWKWARD, "-p", lab.port, "-D", 150, "--bind_source_ip",
                       "127.0.0.1")
    client = lab.tool("bw", "-D 150 127.0.0.1")
    await_status(lab, client, lambda status: status["evs"])
    return server


def test_a_programs_name_is_escaped_in_every_output(lab, awkward):
    assert r'a"b\x5c\x1b[1m (pid' in lab.mrc("stat", "-i", "1ms")
    assert r'program="a\"b\\x5c\\x1b[1m"' in lab.mrc("stat", "--prometheus")
    output = lab.mrc("stat", "-i", "1ms", "--json", "--pid", awkward.popen.pid)
    assert output[:-1].isprintable() and AWKWARD.startswith(
        json.loads(output)["processes"][0]["program"])


@pytest.fixture
def promtool(tmp_path):
    """Unpacked and not installed, as its package would start a server."""
    if found := shutil.which("promtool"):
        return found
    if not FULL:
        pytest.skip("downloads promtool; part of --full")
    subprocess.run(["sh", "-ec", """apt-get download promtool || apt-get download prometheus
        dpkg-deb -x prom*.deb ."""], cwd=tmp_path, check=True, timeout=600)
    return tmp_path / "usr/bin/promtool"


def test_promtool_accepts_the_metrics(lab, promtool, awkward):
    lab.mrc("stat", "--prometheus", "-o", "mrc.prom")
    metrics = (lab.directory / "mrc.prom").read_text()
    for name in ("sent_bytes_total", "plane_up", "qp_window_bytes", "ev_rtt_seconds"):
        assert f"\nmrc_{name}{{" in metrics
    series = [line.rsplit(" ", 1)[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    done = subprocess.run([promtool, "check", "metrics"], input=metrics, text=True, timeout=60,
                          capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_live_view_waits_for_a_process_and_restores_the_terminal(lab):
    ours, theirs = pty.openpty()
    view = subprocess.Popen([BUILD / "mrc", "stat", "-w", "-i", "50ms"], stdout=theirs,
                            env={**lab.environment, "TERM": "xterm"})

    def await_on_screen(text):
        seen = b""
        while text not in seen:
            assert len(seen) < 1 << 20 and select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 65536)

    try:
        await_on_screen(b"no process")
        lab.pair("bw", "-D 150")
        await_on_screen(b"window KiB")
        view.send_signal(signal.SIGINT)
        await_on_screen(b"\x1b[?1049l")
        assert view.wait(30) == 0
    finally:
        view.kill()
        os.close(ours)
        os.close(theirs)


def test_a_process_that_is_absent_killed_or_stopped(lab):
    assert "no process" in lab.mrc("stat", status=1)
    assert lab.mrc("stat", "--prometheus").endswith("mrc_processes 0\n")
    server = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    await_status(lab, server, lambda status: True)
    server.popen.send_signal(signal.SIGSTOP)
    watcher = lab.start(BUILD / "mrc", "stat", "--watch", "--prometheus")
    assert "is it stopped?" in lab.mrc("stat", status=1)
    watcher.await_output("is it stopped?")
    server.popen.kill()
    server.wait()
    watcher.await_that(lambda output: output.count("mrc_processes 0") > 1)
    assert "no process" in lab.mrc("stat", status=1)


def test_a_stopped_process_with_a_full_backlog_does_not_hide_the_others(lab):
    stopped = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    await_status(lab, stopped, lambda status: True)
    running = lab.tool("bw", "--bind_source_ip 127.0.0.2")
    await_status(lab, running, lambda status: True)
    stopped.popen.send_signal(signal.SIGSTOP)
    (path,) = glob.glob(f"/dev/shm/mrc-{os.geteuid()}/ctl.*.{stopped.popen.pid}")
    with pytest.raises(BlockingIOError):
        for _ in range(1000):
            with socket.socket(socket.AF_UNIX) as caller:
                caller.setblocking(False)
                caller.connect(path)
    assert f"process {stopped.popen.pid} does not answer" in lab.mrc("stat", status=1)
    assert f"(pid {running.popen.pid}" in lab.mrc("stat", "-i", "1ms", "--pid", running.popen.pid)
    other_link = lab.environment["MRC_LINK"] + "b"
    assert json.loads(lab.mrc("ctl", "show", "--json", MRC_LINK=other_link))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_sees_nothing(lab):
    server = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    await_status(lab, server, lambda status: True)
    # With the right to enter any directory, only the check of credentials is left.
    stranger = ["setpriv", "--reuid=65534", "--inh-caps=+dac_override",
                "--ambient-caps=+dac_override", "/usr/bin/python3", "-c"]
    asker = lab.start(*stranger, f"""import glob, socket
caller = socket.socket(socket.AF_UNIX)
caller.connect(glob.glob("/dev/shm/mrc-0/ctl.*.{server.popen.pid}")[0])
caller.settimeout(30)
print(caller.recv(100))""")
    assert (asker.wait(), asker.output) == (0, "b''\n")


def test_a_job_with_its_own_config_is_shown_and_pointed_out(lab):
    address = own_address(lab)
    config = lab.memif_config("server", address)
    job = lab.tool("bw", f"{config} --bind_source_ip 127.0.0.1")
    await_status(lab, job, lambda status: True)

    def shown(*flags):
        output = lab.mrc("stat", "-i", "1ms", "--json", *flags)
        return {process["pid"] for process in json.loads(output)["processes"]}

    assert job.popen.pid in shown()
    assert "no process" in lab.mrc("stat", "--config", "default", status=1)
    assert str(job.popen.pid) not in re.findall(
        r'pid="(\d+)"', lab.mrc("stat", "--prometheus", MRC_LINK=lab.environment["MRC_LINK"] + "b"))
    for command, status in (("ctl deny p1", 0), ("doctor", 0), ("map", 2)):
        assert f"select that with {config}\n" in lab.mrc(*command.split(), status=status)

    beside = lab.start(BUILD / "mrc_write_bw", "-p", lab.port, "--bind_source_ip", "127.0.0.2")
    await_status(lab, beside, lambda status: True)
    assert {job.popen.pid, beside.popen.pid} <= shown()
    assert shown(*config.split()) == {job.popen.pid}
    assert "select that" not in lab.mrc("ctl", "show")
