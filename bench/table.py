"""The table of benchmarks: each row's subject, its yardstick and its target.

The usual yardstick is the bare link: the same ports and frames without the MRC protocol (--raw).
"""
import dataclasses
from typing import Optional

from . import veth
from .pair import CORES
from .subjects import (Subject, configured, endurance, helper, memory_per_qp, perftest, start_up,
                       tool, watched)

UNITS = {"BW_average": "Gb/s", "MsgRate": "M/s", "t_typical": "us", "t_avg": "us",
         "percentile_99": "us", "wake": "us", "wall": "s", "percent": "%", "KiB": "KiB"}


@dataclasses.dataclass(frozen=True)
class Row:
    """One result: the subject's figure, or its ratio to the yardstick's if there is a yardstick."""
    title: str
    subject: Subject
    yardstick: Optional[Subject] = None
    key: str = "BW_average"
    yardstick_key: Optional[str] = None
    least: Optional[float] = None
    most: Optional[float] = None

    @property
    def against_bare_memif(self) -> bool:
        command = self.yardstick.command if self.yardstick else ""
        return "--raw" in command and "veth" not in command


def against_bare(title: str, flags: str, least: float, key: str = "BW_average") -> Row:
    return Row(title, tool(f"mrc_write_bw {flags}"), tool(f"mrc_write_bw {flags} --raw"), key,
               least=least)


WRITES = against_bare("Bandwidth, 64 KiB", "-s 64K", 0.9)
MESSAGES = against_bare("Message rate, 8 B", "-s 8", 0.4, "MsgRate")
# A slow bare link would flatter every ratio. With the cores near, the bare link must reach these
# figures, in Gb/s and in millions of messages a second.
SOUND_BARE_LINK = ((WRITES, 80), (MESSAGES, 24))

PING = tool("mrc_write_lat")
BARE_PING = tool("mrc_write_lat --raw")
SILENCE = helper("silence", *CORES, crosses_cores=False)
ONE_AT_A_TIME = "-s 2 -t 1 -Q 1 -n 50000 -N"
SHORT_WRITES = "ib_write_bw -s 512 -t 4096 -n 400000 -N"
LOSS_AND_DELAY = "loss=1%,delay=1ms"
SICKNESSES = ("rate=1M", "rate=10M", "rate=100M", "rate=1G", "delay=1ms", "delay=10ms",
              "delay=50ms", "corrupt=10%", "corrupt=50%", "corrupt=90%")


def crowd(measurement: str, count: int) -> Subject:
    return helper("crowd", *CORES, measurement, str(count))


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
        Row(f"{title} bandwidth", writes, veth.ours("mrc_write_bw --raw", link), least=0.85),
        *(Row(f"{title} latency over {name}", ping, theirs, "t_avg", most=1)
          for name, theirs, _ in peers),
        *(Row(f"{title} bandwidth over {name}", writes, theirs) for name, _, theirs in peers),
        Row(f"{title} bandwidth over iperf3", writes, veth.iperf3(link)),
    ]


GROUPS: dict[str, list[Row]] = {
    "bandwidth": [
        WRITES,
        against_bare("Bandwidth, 1 MiB", "-s 1M", 0.9),
        against_bare("Bandwidth, 4 KiB", "-s 4K", 0.8),
        MESSAGES,
    ],
    "latency": [
        Row("Latency, 2 B, median", PING, BARE_PING, "t_typical", most=2),
        Row("Latency, 2 B, 99th percentile", PING, BARE_PING, "percentile_99", "t_typical", most=4),
    ],
    "loss": [
        Row("Goodput at 0.1% loss", tool("mrc_write_bw --fault loss=0.1%"), WRITES.subject,
            least=0.97),
        Row("Goodput at 1% loss", tool("mrc_write_bw --fault loss=1%"), WRITES.subject, least=0.9),
        Row("The same, ACK timeout 1 s", tool("mrc_write_bw --fault loss=1% -u 18"),
            WRITES.subject),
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
        Row("8 planes", configured("mrc_write_bw", 8), configured("mrc_write_bw --raw", 8),
            least=0.9),
        against_bare("256 MiB buffers", "--buffer 256M", 0.8),
        against_bare("Path MTU 1024", "-m 1024", 0.8),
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
    "rest": [
        Row("Memory of an idle QP", memory_per_qp("srv6"), key="KiB", most=16),
        Row("The same, with 128 distinct paths", memory_per_qp("ecmp"), key="KiB", most=16),
        Row("CPU after a second of silence", SILENCE, key="percent", most=2),
        Row("The next write's completion", SILENCE, key="wake"),
        Row("Start to first byte, and exit", start_up(), key="wall", most=0.5),
    ],
    "packets": [
        Row(f"{size} B writes, {key} per packet",
            helper("packet_cost", str(size), crosses_cores=False), key=key)
        for size in (8, 65536)
        for key in ("send instructions", "send cycles", "receive instructions", "receive cycles")
    ],
    "verbs": [
        Row("ib_write_bw", perftest("ib_write_bw -s 65536 -n 30000 -N"),
            tool("mrc_write_bw -n 30000"), least=0.9),
        Row("ib_write_lat", perftest("ib_write_lat -n 50000"), PING, "t_typical"),
        Row("ib_write_bw, one write at a time", perftest(f"ib_write_bw {ONE_AT_A_TIME}"),
            tool(f"mrc_write_bw {ONE_AT_A_TIME}"), "MsgRate"),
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
