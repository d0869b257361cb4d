"""mrc_mesh_bw: how its ranks meet, its rates, and its verdict on clusters of namespace hosts."""
import json
import re

import pytest
from conftest import BUILD, FULL
from operations import await_status


def full_only(*values):
    return pytest.param(*values, marks=pytest.mark.skipif(not FULL, reason="part of --full"))


def mesh(lab, flags, **environment):
    return lab.start(lab.programs / "mrc_mesh_bw", "127.0.0.1", "-p", lab.port, *flags.split(),
                     **environment)


def report_of(lab):
    return json.loads((lab.directory / "mesh.json").read_text())


def two_ranks(lab, flags, first="", second=""):
    """Returns them ended. They share the default link."""
    ranks = [mesh(lab, f"--rank {rank} --ranks 2 --bind_source_ip 127.0.0.1 {flags} {own} "
                       "--out_json_file mesh.json") for rank, own in enumerate((first, second))]
    for rank in ranks:
        rank.wait()
    return ranks


def build_cluster(net, hosts="abcd", shared_switch=False):
    """Port pN of host x is cabled to port xN of the switch. Each plane is a bridge, unless
    `shared_switch` puts both planes on one."""
    net.add_hosts(*hosts[2:], "switch")
    net.plug_into_bridge("switch", hosts)
    if not shared_switch:
        net.shell("ip link add second up type bridge;"
                  + "".join(f"ip link set {host}1 master second;" for host in hosts), "switch")
    for rank, host in enumerate(hosts):
        net.configure(host, f"fd00::{rank + 1}")


def start_check(net, flags="", hosts="abcd", faults=None, seconds=0.4):
    return [net.start(host, BUILD / "mrc_mesh_bw", "10.255.0.1", "--rank", rank,
                      "--ranks", len(hosts), "--config", f"{host}.toml", "-D", seconds, "--check",
                      "--out_json_file", "mesh.json", *flags.split(),
                      MRC_FAULT=(faults or {}).get(host, ""))
            for rank, host in enumerate(hosts)]


def examine(net, *arguments, **options):
    return verdict_of(net, start_check(net, *arguments, **options))


def verdict_of(net, ranks):
    """Returns the findings as (rank, plane, symptom), and rank 0's output."""
    statuses = [rank.wait() for rank in ranks]
    output = ranks[0].output
    assert "Verdict" in output, "".join(rank.output for rank in ranks)
    report = report_of(net.lab)
    findings = [(each["rank"], each["plane"], each["symptom"]) for each in report["findings"]]
    assert statuses == [1 if findings else 0] * len(ranks), output
    assert all(each["text"] in output for each in report["findings"])
    assert [(host["rank"], plane, each["state"]) for host in report["hosts"]
            for plane, each in enumerate(host["planes"]) if each["state"] != "ok"] == [
        each for each in findings if each[1] is not None]
    return findings, output


def shape(port, rate):
    return f"tc qdisc add dev {port} root tbf rate {rate} burst 64k latency 20ms"


def drop(direction, port, share=""):
    """The switch drops frames that come in by the port ("iif") or leave by it ("oif")."""
    return ("nft add table bridge faults;"
            "nft add chain bridge faults ports '{ type filter hook forward priority 0; }';"
            f"nft add rule bridge faults ports {direction}name {port} {share} drop")


ONE_PERCENT = "numgen inc mod 100 == 0"


def test_ranks_from_slurm_and_from_flags(lab):
    ranks = [mesh(lab, "-D 0.2 -q 2 --bind_source_ip 127.0.0.1", SLURM_PROCID="0",
                  SLURM_NTASKS="2"),
             mesh(lab, "-D 0.2 -q 2 --rank 1 --ranks 2")]
    assert [rank.wait() for rank in ranks] == [0, 0], ranks[0].output + ranks[1].output
    assert "Fairness" in ranks[0].output and ranks[1].output == ""


def test_eight_ranks_need_no_configuration(lab):
    ranks = [mesh(lab, f"--rank {rank} --ranks 8 --pattern all-to-all -D 1 -t 4 "
                       "--bind_source_ip 127.0.0.1 --out_json_file mesh.json") for rank in range(8)]
    assert [rank.wait() for rank in ranks] == [0] * 8, "".join(rank.output for rank in ranks)
    assert len(report_of(lab)["pairs"]) == 56 and report_of(lab)["slowest"]["gbps"] > 0


def test_ranks_that_disagree_or_die(lab):
    ranks = [mesh(lab, f"--rank {rank} --ranks 2 -s {rank + 1}K") for rank in (0, 1)]
    assert all(rank.wait() > 0 and "--size is 1024 at rank 0" in rank.output for rank in ranks)
    ranks = [mesh(lab, f"--rank {rank} --ranks 2 -D 100") for rank in (0, 1)]
    await_status(lab, ranks[1], lambda status: status["counters"]["packets_sent"])
    ranks[1].popen.kill()
    assert ranks[0].wait(30) == 1 and "closed the connection" in ranks[0].output
    alone = mesh(lab, "")
    assert alone.wait() == 2 and "mpirun" in alone.output


@pytest.mark.parametrize("pattern,pairs", [("permutation", 4), ("incast", 3), full_only("ring", 4),
                                           ("all-to-all", 12)])
def test_four_hosts_under_mpirun(net, pattern, pairs):
    build_cluster(net, shared_switch=True)
    for rank, host in enumerate("abcd"):
        (net.lab.directory / f"{host}.toml").rename(net.lab.directory / f"rank{rank}.toml")
    agent = net.lab.directory / "remote-shell"
    agent.write_text('#!/bin/sh\nhost=${1#host-}; shift\n'
                     'exec unshare -u nsenter --net=/run/netns/$host '
                     'sh -c "hostname host-$host; $*"\n')
    agent.chmod(0o755)
    run = net.start("a", "mpirun", "--allow-run-as-root", "--bind-to", "none",
                    "--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1",
                    "--mca", "if_base_do_not_resolve", "1", "--mca", "rtc", "^hwloc",
                    "-H", "localhost,host-b,host-c,host-d", BUILD / "mrc_mesh_bw", "10.255.0.1",
                    "--config", "rank{rank}.toml", "--pattern", pattern, "-D", "0.4", "-t", "4",
                    "--check", "--out_json_file", "mesh.json", TMPDIR="/run")
    assert run.wait() == 0 and "Slowest pair" in run.output, run.output
    report = report_of(net.lab)
    assert len(report["pairs"]) == pairs and report["mrc"]["packets_received"] > 0
    assert report["slowest"]["gbps"] == min(pair["gbps"] for pair in report["pairs"])
    assert [host["name"] for host in report["hosts"][1:]] == ["host-b", "host-c", "host-d"]


def test_help_and_bad_flags_are_in_plain_words(lab):
    shown = mesh(lab, "--help")
    assert shown.wait() == 0 and "--limit_bw" in shown.output
    assert not re.search(r"UINT|INT in|FLOAT|TEXT|Needs", shown.output), shown.output
    for flags, words in [("-q 0", "whole number from 1 to 64"), ("-D nan", "number from 0.01"),
                         ("--pattern star", "ring"), ("-m 1500", "1024"), ("--rank 1", "both")]:
        refused = mesh(lab, flags)
        assert refused.wait() == 2 and words in refused.output, refused.output


def test_large_messages_neither_inflate_the_rate_nor_prolong_the_run(lab):
    """The writes that are posted would take eleven minutes."""
    ranks = two_ranks(lab, "-D 1 -s 32M -q 32 -t 128 --fault rate=400M")
    assert [rank.wait() for rank in ranks] == [0, 0], ranks[0].output
    for host in report_of(lab)["hosts"]:
        assert 0 < host["gbps"] <= 4 * 0.4
        assert sum(plane["gbps"] for plane in host["planes"]) == pytest.approx(host["gbps"])
    assert "in 0 of 2 pairs' buffers" in ranks[0].output


def test_two_ranks_cannot_settle_the_blame_and_say_so(lab):
    ranks = two_ranks(lab, "-D 0.2", first="--check", second="--fault down=0s..,plane=2")
    assert [rank.wait() for rank in ranks] == [1, 0], ranks[0].output
    findings = report_of(lab)["findings"]
    assert [(each["rank"], each["plane"]) for each in findings] == [(0, 2), (1, 2)]
    assert "ambiguous" in findings[0]["text"] and ranks[0].output.count("silent?") == 2


def test_a_rate_under_the_limit_is_rejected(lab):
    ranks = two_ranks(lab, "-D 0.2 --limit_bw 10000")
    assert [(rank.wait(), "rejected" in rank.output) for rank in ranks] == [(1, True)] * 2
    assert [each["plane"] for each in report_of(lab)["findings"]] == [None, None]


def test_a_healthy_cluster_is_accepted(net):
    build_cluster(net)
    for _ in range(20 if FULL else 1):
        findings, output = examine(net)
        assert findings == [] and len(re.findall(r"^ +\d .* ok .* ok$", output, re.M)) == 4, output


@pytest.mark.parametrize("shared_switch", [False, full_only(True)])
@pytest.mark.parametrize("where, script, expected", [
    ("switch", f"{shape('a0', '10mbit')}; ip link set c1 down; ip link set d0 mtu 1500",
     [(0, 0, "slow"), (2, 1, "down"), (3, 0, "mtu")]),
    ("switch",
     f"{drop('iif', 'b0')}; ip -n c link set p0 mtu 4000; {drop('oif', 'd1', ONE_PERCENT)}",
     [(1, 0, "silent"), (2, 0, "mtu"), (3, 1, "lossy")]),
    full_only("switch", "ip link set a1 mtu 1500", [(0, 1, "mtu")]),
    full_only("switch", "ip link set c1 nomaster", [(2, 1, "silent")]),
    full_only("switch", drop("oif", "a0"), [(0, 0, "silent")]),
    full_only("switch", drop("iif", "a1", ONE_PERCENT), [(0, 1, "lossy")]),
    full_only("switch", f"{drop('iif', 'b1')}; {drop('iif', 'c1')}",
              [(1, 1, "silent"), (2, 1, "silent")]),
    full_only("switch", "ip link set a0 down; ip link set a1 down",
              [(0, 0, "down"), (0, 1, "down")]),
    full_only("b", shape("p1", "10mbit"), [(1, 1, "slow")]),
    full_only("b", shape("p0", "50mbit"), [(1, 0, "slow")]),
    full_only("b", f"{shape('p0', '20mbit')}; {shape('p1', '20mbit')}",
              [(1, 0, "slow"), (1, 1, "slow")]),
    full_only("d", "ip link set p1 mtu 1500", [(3, 1, "mtu")]),
], ids=lambda value: "+".join(f"{rank}.{plane}-{symptom}" for rank, plane, symptom in value)
    if isinstance(value, list) else "")
def test_faulty_ports_are_named_and_none_of_their_peers(net, where, script, expected,
                                                        shared_switch):
    build_cluster(net, shared_switch=shared_switch)
    net.shell(script, where)
    findings, output = examine(net)
    assert findings == expected and "ambiguous" not in output, output


@pytest.mark.skipif(not FULL, reason="part of --full")
@pytest.mark.parametrize("pattern, fault, symptom", [
    ("permutation", "rate=50M", "slow"), ("incast", "rate=10M", "slow"),
    ("ring", "rate=1G,queue=4", "slow"), ("all-to-all", "delay=50ms", "slow"),
    ("incast", "loss=1%", "lossy"), ("ring", "corrupt=30%", "lossy"),
    ("all-to-all", "down=0s..", "silent")])
def test_an_injected_fault_is_named_among_three_hosts(net, pattern, fault, symptom):
    build_cluster(net, "abc")
    findings, output = examine(net, f"--pattern {pattern}", "abc", {"b": f"{fault},plane=1"})
    assert findings == [(1, 1, symptom)], output


def test_the_table_is_printed_though_a_host_is_cut_off(net):
    build_cluster(net)
    net.shell("ip link set c0 nomaster; ip link set c1 nomaster", "switch")
    findings, output = examine(net, "--pattern all-to-all --limit_bw 0.000001")
    assert findings == [(2, 0, "silent"), (2, 1, "silent")], output
    assert re.search(r"^ +2 +\S+ +0\.000 +0\.000 silent +0\.000 silent$", output, re.M), output


@pytest.mark.skipif(not FULL, reason="part of --full")
def test_a_dead_plane_is_blamed_on_no_one_host(net):
    build_cluster(net)
    net.shell("ip link set second down", "switch")
    findings, output = examine(net)
    assert findings == [(rank, 1, "silent") for rank in range(4)], output
    assert len(re.findall("^Finding .* between all hosts", output, re.M)) == 1


@pytest.mark.skipif(not FULL, reason="part of --full")
def test_a_host_whose_writes_run_out_of_retries_is_named(net):
    build_cluster(net)
    findings, output = examine(net, faults={"a": "down=200ms.."}, seconds=6)
    assert findings == [(0, 0, "silent"), (0, 1, "silent")], output
    assert report_of(net.lab)["hosts"][0]["gbps"] == 0


@pytest.mark.skipif(not FULL, reason="part of --full")
def test_a_cable_that_is_out_for_part_of_the_run_is_named(net):
    build_cluster(net, "abc")
    ranks = start_check(net, hosts="abc", seconds=8)
    net.shell("""until [ $(ip -j -s link show b1 | grep -oP '"rx":{"bytes":\\K\\d+') -gt 999999 ]
        do sleep 0.05; done; ip link set b1 down; sleep 1; ip link set b1 up""", "switch")
    findings, output = verdict_of(net, ranks)
    assert findings == [(1, 1, "flapping")], output
