"""Several processes with one config share a host's ports, by themselves or through `mrc serve`."""
import json
import pathlib
import re
import signal
import time

import pytest
from conftest import BUILD, FULL
from live_fabric import Switch
from network import join
from operations import ENDLESS, await_status
from sharing import Transfer, on, serve, share, status_on

both_ways = pytest.mark.parametrize("served", [False, True], ids=["kernel", "served"])


@both_ways
def test_eight_ranks_on_two_hosts(net, served):
    share(net, served)
    ranks = [net.tool("ab"[rank % 2], "mrc_mesh_bw", "10.255.0.1", "--rank", rank, "--ranks", 8,
                      "--pattern", "all-to-all", "-D", 0.3) for rank in range(8)]
    assert [rank.wait() for rank in ranks] == [0] * 8, "".join(rank.output for rank in ranks)


ENCAPSULATIONS = {"IPv6": (6, ""), "IPv4": (4, ""), "SRv6": (6, 'routing = "srv6"'),
                  "SRH": (6, 'routing = "srv6"\nsrh = true'), "two engines": (6, "cores = [0, 1]")}


@both_ways
@pytest.mark.parametrize("name", ENCAPSULATIONS)
def test_each_process_gets_only_its_own_frames(lab, net, served, name):
    if served and name not in ("IPv4", "SRH") and not FULL:
        pytest.skip("part of --full")
    family, device = ENCAPSULATIONS[name]
    share(net, served, family, device)
    transfers = [Transfer(net, "b", "a", 1), Transfer(net, "b", "a", 2), Transfer(net, "a", "a", 3)]
    for transfer in transfers:
        transfer.await_progress()
    page = status_on(net, "a")
    assert [process["drops"]["unknown_qp"] for process in page["processes"]] == [0] * 4
    assert len({process["qps"][0]["qpn"] >> 18 for process in page["processes"]}) == 4
    (total,) = page["totals"]
    assert (total["processes"], total["counters"]["bytes_received"]) == (
        4, sum(process["counters"]["bytes_received"] for process in page["processes"]))
    assert "Total of 4 processes at " in net.shell(f"{BUILD}/mrc stat -i 1ms --config a.toml", "a")
    for transfer in transfers:
        transfer.finish()


def test_two_hosts_with_one_address_are_not_taken_for_one_host(net):
    share(net, served=False)
    net.configure("b", "fd00::1", ports=["", ""])
    ends = [net.tool("a", "mrc_write_bw"), net.tool("b", "mrc_write_bw", "10.255.0.1")]
    assert all("both ends have the address" in failure_of(end, 2) for end in ends)


def idle(net, host, port):
    """Returns a process that has the ports and sends nothing."""
    process = net.tool(host, "mrc_write_bw", "-p", port)
    await_status(net.lab, process, lambda status: True, on(net, host))
    return process


@both_ways
def test_one_process_answers_for_the_host_and_another_takes_over(net, served):
    share(net, served)
    processes = [idle(net, "a", 20000 + number) for number in range(3)]
    net.shell("ip address add fd00::99/64 dev p0 nodad", "b")
    for leaving in processes:
        net.shell("ping -c 1 -w 20 -i 0.05 fd00::1", "b")
        replies = net.shell("ping -c 3 -i 0.02 -W 10 fd00::1", "b")
        assert "3 received" in replies and "DUP" not in replies
        leaving.popen.kill()
        leaving.wait()


@both_ways
def test_idle_ranks_sleep(net, served):
    share(net, served)
    ranks = [idle(net, "a", 20000 + number) for number in range(8 if FULL else 2)]

    def wakeups_and_ticks(rank):
        threads = list(pathlib.Path(f"/proc/{rank.popen.pid}/task").iterdir())
        times = pathlib.Path(f"/proc/{rank.popen.pid}/stat").read_text().split()[13:15]
        return (sum(int(re.search(r"\nvoluntary\w+:\s+(\d+)", (each / "status").read_text())[1])
                    for each in threads if (each / "comm").read_text() == "mrc-engine\n"),
                sum(map(int, times)))

    began, before = time.monotonic(), [wakeups_and_ticks(rank) for rank in ranks]
    time.sleep(0.5)
    after, seconds = [wakeups_and_ticks(rank) for rank in ranks], time.monotonic() - began
    # Polling would take thousands of wake-ups a second, and spinning a hundred ticks.
    for (wakeups, ticks), (later_wakeups, later_ticks) in zip(before, after):
        assert later_wakeups - wakeups < 500 * seconds and later_ticks - ticks < 10 * seconds


@both_ways
def test_the_operators_tools_work_beside_a_job(net, served):
    share(net, served)
    transfer = Transfer(net, "b", "a", 1)
    transfer.await_progress()
    idle(net, "a", 20000)
    idle(net, "b", 20000)
    doctor = net.tool("a", "mrc", "doctor", "--peer", "fd00::2")
    assert doctor.wait() == 0 and ("mrc serve has them" in doctor.output) == served, doctor.output
    assert net.tool("a", "mrc", "ctl", "port", "down", "p1").wait() == 0
    idle(net, "a", 20001)
    assert [process["planes"][1]["link"] for process in status_on(net, "a")["processes"]] == [
        "disabled"] * 3
    transfer.await_progress()
    transfer.finish()


def test_the_mapper_works_beside_a_served_job(lab):
    lab.environment["MRC_SERVE_DIR"] = "serve"
    switch = Switch(lab)
    lab.start(BUILD / "mrc", "serve", "--config", "h2.toml").await_output("Serving")
    ends = switch.transfer(ENDLESS)
    cut = "p1.t0.1-t1.0"
    switch.await_traffic(cut)
    survey = ["map", "--config", "h2.toml", "-D", "500ms"]
    assert "no fault" in lab.mrc(*survey)
    switch.command(f"silent {cut}")
    assert f"dead      {cut}" in lab.mrc(*survey, status=1)
    switch.await_traffic("p1.t1.1")
    assert all(end.popen.poll() is None for end in ends)


@pytest.mark.parametrize("flags", [[], ["--cores", "0,1"]], ids=["one thread", "a core each"])
def test_a_server_that_is_killed_and_restarted_costs_no_qp(net, flags):
    join(net, "back to back")
    server = serve(net, "a", *flags)
    transfers = [Transfer(net, "b", "a", 1), Transfer(net, "a", "a", 2)]
    for ending in (signal.SIGKILL, signal.SIGTERM):
        for transfer in transfers:
            transfer.await_progress()
        server.popen.send_signal(ending)
        assert server.wait() == (0 if ending == signal.SIGTERM else -ending), server.output
        server = serve(net, "a", *flags)
    for transfer in transfers:
        transfer.await_progress()
        transfer.finish()


def test_a_cable_is_pulled_under_the_server(net):
    share(net, served=True)
    transfer = Transfer(net, "b", "a", 1)
    transfer.await_progress()
    net.shell("ip link set p0 down", "b")
    await_status(net.lab, transfer.server, lambda status: status["planes"][0]["link"] == "down",
                 on(net, "a"))
    transfer.await_progress()
    transfer.finish()


def test_the_server_says_why_it_refuses(lab, net):
    join(net, "back to back")
    direct = idle(net, "a", 20000)
    assert "end them first" in failure_of(net.tool("a", "mrc", "serve"), 1)
    direct.popen.kill()
    direct.wait()
    server = serve(net, "a", "--mode", "600")
    assert net.shell("stat -c %a /run/mrc/fd00::1.sock") == "600\n"
    assert "another mrc serve" in failure_of(net.tool("a", "mrc", "serve"), 1)
    for flags, said in (("--mode 9", "octal"), ("--group no-such-group", "groupadd"),
                        ("--cores 0,0", "different cores"), ("--cores 999", "core 999")):
        assert said in failure_of(net.tool("a", "mrc", "serve", *flags.split()), 2)
    assert "needs no server" in lab.mrc("serve", status=2)

    net.configure("a", "fd00::1", ports=[""])
    assert "give both the same file" in failure_of(net.tool("a", "mrc_write_bw"), 2)
    server.popen.terminate()
    assert server.wait() == 0 and net.shell("ls /run/mrc") == "fd00::1.ranges\n"


def failure_of(process, status):
    assert process.wait() == status, process.output
    return process.output


def test_a_second_process_on_dpdk_ports_is_told_of_the_server(lab, net):
    config = lab.memif_config("server", "fd00::1").split()
    first = net.start("a", BUILD / "mrc_write_bw", *config)
    await_status(lab, first, lambda status: True, on(net, "a"))
    second = net.start("a", BUILD / "mrc_write_bw", "-p", 20000, *config)
    assert f"in use by process {first.popen.pid};" in failure_of(second, 1)
    assert "mrc serve" in second.output
    first.popen.kill()
    first.wait()

    net.start("a", BUILD / "mrc", "serve", *config).await_output("Serving")
    ends = [net.start("a", BUILD / "mrc_write_bw", "-n", 200, "--data_validation", *flags,
                      LD_DEBUG="files" if flags == config else "")
            for flags in (config, [*lab.memif_config("client", "fd00::2").split(), "--out_json",
                                   "127.0.0.1"])]
    assert [end.wait() for end in ends] == [0, 0], ends[1].output
    assert "librte" not in ends[0].output
    assert json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]["bytes_verified"]
