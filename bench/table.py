"""The table of benchmarks: each row's subject, its yardstick and its target.

The usual yardsticks are bare_ring and bare_memif, which copy and check frames with no protocol.
"""
import dataclasses
from typing import Optional

from . import mpi, veth
from .pair import CORES
from .subjects import (Subject, bare, configured, endurance, helper, memory_per_qp, perftest,
                       served, start_up, tool, watched)

UNITS = {"BW_average": "Gb/s", "MsgRate": "M/s", "t_typical": "us", "t_avg": "us",
         "percentile_99": "us", "wake": "us", "wall": "s", "percent": "%", "KiB": "KiB"}


@dataclasses.dataclass(frozen=True)
class Row:
    """One result: the subject's figure, or its ratio to the yardstick's if there is a yardstick."""
    title: str
    subject: Subject
    yardstick: Optional[Subject] = None
    key: str = "BW_average"
    least: Optional[float] = None
    most: Optional[float] = None


def against_bare_ring(title: str, flags: str, least: float) -> Row:
    return Row(title, tool(f"mrc_write_bw {flags}"), bare("bare_ring", "bw"), least=least)


WRITES = against_bare_ring("Bandwidth, 64 KiB", "-s 64K", 0.9)
PING = tool("mrc_write_lat")
SILENCE = helper("idle", *CORES, "silence", "1", crosses_cores=False)
ONE_AT_A_TIME = "-s 2 -t 1 -Q 1 -n 50000 -N"
SHORT_WRITES = "ib_write_bw -s 512 -t 4096 -n 400000 -N"
LOSS_AND_DELAY = "loss=1%,delay=1ms"
MOST_INSTRUCTIONS = {(8, "send instructions"): 600, (8, "receive instructions"): 450}
SICKNESSES = ("rate=1M", "rate=10M", "rate=100M", "rate=1G", "delay=1ms", "delay=10ms",
              "delay=50ms", "corrupt=10%", "corrupt=50%", "corrupt=90%")


def crowd(measurement: str, count: int) -> Subject:
    return helper("crowd", *CORES, measurement, str(count))


def operation(name: str, fault: str = "") -> Subject:
    return perftest(f"ib_{name}_bw -s 65536 -n 30000 -N", fault, both_ways=True)


def over_veth(link: veth.Link) -> list[Row]:
    writes, ping = veth.ours("mrc_write_bw", link), veth.ours("mrc_write_lat -s 8", link)
    rounds = 500 if link.lost_percent else 10000
    tcp, rxd = "-p tcp -e msg", "-p udp;ofi_rxd -e rdm"
    peers = (
        ("UCX", veth.ucx(f"-t ucp_put_lat -s 8 -n {rounds}", link),
         veth.ucx("-t ucp_put_bw -s 1048576 -n 150", link)),
        ("libfabric tcp", veth.libfabric(f"{tcp} -S 8 -I {rounds}", link),
         veth.libfabric(f"{tcp} -S 1048576 -I 30", link)),
        ("libfabric rxd", veth.libfabric(f"{rxd} -S 8 -I {rounds}", link),
         veth.libfabric(f"{rxd} -S 1048576 -I 20", link)),
    )
    title = f"veth, {link.lost_percent}% loss:"
    return [
        *(Row(f"{title} latency over {name}", ping, theirs, "t_avg", most=1)
          for name, theirs, _ in peers),
        *(Row(f"{title} bandwidth over {name}", writes, theirs) for name, _, theirs in peers),
        Row(f"{title} bandwidth over iperf3", writes, veth.iperf3(link)),
    ]


GROUPS: dict[str, list[Row]] = {
    "bandwidth": [
        WRITES,
        against_bare_ring("Bandwidth, 1 MiB", "-s 1M", 0.9),
        against_bare_ring("Bandwidth, 4 KiB", "-s 4K", 0.75),
        Row("Message rate, 8 B", tool("mrc_write_bw -s 8"), bare("bare_ring", "rate"), "MsgRate",
            least=0.5),
        Row("The same, 512 deep in lists of 32", tool("mrc_write_bw -s 8 -t 512 -l 32"),
            bare("bare_ring", "rate"), "MsgRate"),
    ],
    "latency": [
        Row("Latency, 2 B, median", PING, bare("bare_ring", "lat"), "t_typical", most=2.5),
        Row("Latency, 2 B, 99th percentile", PING, key="percentile_99"),
    ],
    "memif": [
        Row("Bandwidth over memif, 64 KiB", configured("mrc_write_bw"), bare("bare_memif", "bw"),
            least=0.95),
        Row("Latency over memif, median", configured("mrc_write_lat"), bare("bare_memif", "lat"),
            "t_typical", most=2),
    ],
    "nic": [
        Row(f"Estimate for one core to {side}, {name} buffer",
            helper("beside_nic", side, str(size), crosses_cores=False),
            helper("bare_ring", side, str(size), crosses_cores=False), least=least)
        for side, least in (("send", 0.9), ("receive", 0.85))
        for name, size in (("64 KiB", 64 << 10), ("256 MiB", 256 << 20))
    ],
    "serve": [
        *(Row(f"The forwarding loop, {side}", helper("forwarding", side, crosses_cores=False),
              helper("bare_ring", "send", str(64 << 10), crosses_cores=False), least=0.8)
          for side in ("send", "receive")),
        Row("Latency through mrc serve", served("mrc_write_lat -n 500"),
            configured("mrc_write_lat"), "t_typical"),
    ],
    "engines": [
        Row("A write after a pause, with two engines", helper("idle", *CORES, "pauses", "2"),
            helper("idle", *CORES, "pauses", "1"), "wake", most=2),
    ],
    "ucx": [
        Row("Bandwidth over UCX's shared memory", WRITES.subject,
            veth.ucx_in_shared_memory("-t tag_bw -s 65536 -n 30000")),
        Row("Latency over UCX's shared memory", tool("mrc_write_lat -s 8"),
            veth.ucx_in_shared_memory("-t tag_lat -s 8 -n 200000"), "t_avg"),
    ],
    "loss": [
        Row("Goodput at 1% loss", tool("mrc_write_bw --fault loss=1%"), WRITES.subject, least=0.95),
        Row("The same, ACK timeout 1 s", tool("mrc_write_bw --fault loss=1% -u 18"),
            WRITES.subject),
        Row("Goodput at 10% loss", tool("mrc_write_bw --fault loss=10%"), WRITES.subject,
            least=0.85),
        Row("Mean latency at 1% loss", tool("mrc_write_lat --fault loss=1%"), PING, "t_avg",
            most=2),
    ],
    "sick": [
        *(Row(f"One plane with {fault}", tool(f"mrc_write_bw --fault {fault},plane=1"),
              tool("mrc_write_bw --fault loss=100%,plane=1"), least=0.85) for fault in SICKNESSES),
    ],
    "scale": [
        Row("1,024 QPs", tool("mrc_write_bw -q 1024 -t 8 --buffer 64M"),
            tool("mrc_write_bw --buffer 64M"), least=0.8),
        Row("Beside 10,000 idle QPs", tool("mrc_write_bw --idle_qps 10000"), WRITES.subject,
            least=0.95),
        Row("8 memif planes", configured("mrc_write_bw", 8), configured("mrc_write_bw")),
        Row("256 MiB buffers", tool("mrc_write_bw --buffer 256M"), WRITES.subject),
        Row("Path MTU 1024", tool("mrc_write_bw -m 1024"), WRITES.subject),
    ],
    "crowds": [
        *(Row(f"Beside {count} QPs that wait for a receive", crowd("waiting", count),
              crowd("waiting", 0), least=0.8) for count in (32, 320)),
        Row("Ordered placement under loss and delay",
            perftest(f"{SHORT_WRITES} --disable_pcie_relaxed", LOSS_AND_DELAY),
            perftest(SHORT_WRITES, LOSS_AND_DELAY), least=0.8),
        Row("An 8 B write beside 64 bulk QPs", crowd("small", 64), crowd("small", 1), "t_typical",
            most=2),
        Row("The rate of those bulk QPs", crowd("small", 64), crowd("small", 1)),
        Row("Connecting to 30,000 peers", crowd("peers", 30000), crowd("peers", 3000), "wall",
            most=15),
        Row("Destroying 60,000 busy QPs", crowd("destroy", 60000), crowd("destroy", 6000), "wall",
            most=15),
    ],
    "veth": over_veth(veth.CLEAN) + over_veth(veth.LOSSY),
    "mpi": [
        Row(f"NetPIPE on {'mrc0' if on_mrc else 'TCP'}, {size} B, {condition}",
            mpi.netpipe(on_mrc, size, repeats, condition), key=key)
        for condition, size, repeats, key in (
            ("clean", 8, 5000, "t_avg"), ("1% loss", 8, 500, "t_avg"),
            ("clean", 1 << 20, 100, "BW_average"), ("1% loss", 1 << 20, 100, "BW_average"),
            ("a plane cut", 1 << 20, 300, "BW_average"))
        for on_mrc in (True, False)
    ],
    "rest": [
        Row("Memory of an idle QP", memory_per_qp("srv6"), key="KiB", most=16),
        Row("The same, with 128 distinct paths", memory_per_qp("ecmp"), key="KiB", most=16),
        Row("CPU after a second of silence", SILENCE, key="percent", most=2),
        Row("The next write's completion", SILENCE, key="wake"),
        Row("Start to first byte, and exit", start_up(), key="wall", most=0.5),
    ],
    "packets": [
        Row(f"{size} B writes, {key} per packet",
            helper("packet_cost", str(size), crosses_cores=False), key=key,
            most=MOST_INSTRUCTIONS.get((size, key)))
        for size in (8, 65536)
        for key in ("send instructions", "send cycles", "receive instructions", "receive cycles")
    ],
    "verbs": [
        Row("ib_write_bw", operation("write"), tool("mrc_write_bw -n 30000"), least=0.9),
        Row("ib_write_lat", perftest("ib_write_lat -n 50000"), PING, "t_typical"),
        Row("ib_write_bw, one write at a time", perftest(f"ib_write_bw {ONE_AT_A_TIME}"),
            tool(f"mrc_write_bw {ONE_AT_A_TIME}"), "MsgRate"),
    ],
    "operations": [
        *(Row(f"ib_{name}_bw", operation(name), operation("write"), least=0.85)
          for name in ("send", "read")),
        *(Row(f"ib_{name}_bw at 1% loss", operation(name, "loss=1%"), operation(name), least=0.85)
          for name in ("send", "read")),
        *(Row(f"ib_{name}_lat", perftest(f"ib_{name}_lat -n 50000"), key="t_typical")
          for name in ("send", "read", "atomic")),
    ],
    "nscc": [
        Row("NSCC over a fixed window", configured("mrc_write_bw"),
            configured("mrc_write_bw", keys='congestion = "fixed"')),
    ],
    "stat": [
        Row("Under mrc stat, ten times a second", watched("mrc_write_bw -s 64K", "100ms"),
            WRITES.subject),
    ],
    "hand-over": [
        Row(f"ns to check a 4 KiB frame {where}", helper("hand_over", *CORES), key=key)
        for key, where in (("alone", "on a lone engine"), ("kept", "on its own of two"),
                           ("lent", "(lending it instead)"), ("read", "where it is lent to"))
    ],
    "endurance": [
        Row("Growth over ten minutes", endurance("mrc_write_bw -q 16 -b --fault loss=0.1%", 10),
            key="KiB", most=1024),
    ],
}
ONLY_WHEN_NAMED = ("endurance",)
