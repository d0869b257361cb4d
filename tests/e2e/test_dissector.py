"""The Wireshark dissector, as tshark runs it."""
import ipaddress
import json
import os
import subprocess

import independent_decoder as independent
import pytest
from conftest import BUILD, ROOT
from test_wire import VECTORS, mrc_decode

# Wireshark 4.4 runs no Lua script for root. A user namespace hides root, but not its files.
NOT_AS_ROOT = ["unshare", "--user"] if os.geteuid() == 0 else []
HEADERS = "bth meth tseth reth deth immdt operands aeth seth cc_state neth peth erth eeth".split()


def dissect(capture):
    """Each frame's fields, by name, in lists."""
    done = subprocess.run(
        [*NOT_AS_ROOT, "tshark", "-n", "-X", f"lua_script:{ROOT}/wireshark/mrc.lua", "-r", capture,
         "-T", "json", "--no-duplicate-keys"],
        capture_output=True, text=True, timeout=120, check=True)
    assert "Lua" not in done.stderr and "Lua Error" not in done.stdout

    def flatten(node, into):
        for name, value in node.items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, dict):
                    flatten(each, into)
                else:
                    into.setdefault(name, []).append(each)
        return into

    return [flatten(frame["_source"]["layers"], {}) for frame in json.loads(done.stdout)]


def check(shown, fields):
    numbers = {f"mrc.{header}.{name}": value if isinstance(value, int) else int(value, 16)
               for header in HEADERS for name, value in fields.get(header, {}).items()}
    assert {name: int(values[0], 0) for name, values in shown.items()
            if name.startswith("mrc.") and name.count(".") == 2} == numbers
    for name in ("payload", "icrc"):
        assert shown.get(f"mrc.{name}", [""])[0].replace(":", "") == fields.get(f"{name}_hex", "")
    assert int(shown["udp.srcport"][0]) == fields["udp"]["sport"]
    inner = fields.get("ipv4") or fields["ipv6"]
    assert ipaddress.ip_address(shown["ip.dst" if "ipv4" in fields else "ipv6.dst"][-1]) == (
        ipaddress.ip_address(inner["dst"]))


@pytest.mark.skipif(not VECTORS.is_file(), reason="MRC_VECTORS names no file of golden frames")
def test_it_shows_the_fields_of_the_golden_frames(tmp_path):
    vectors = json.loads(VECTORS.read_text())["vectors"]
    assert vectors
    independent.write_pcap(tmp_path / "c.pcap", [bytes.fromhex(each["hex"]) for each in vectors])
    for vector, shown in zip(vectors, dissect(tmp_path / "c.pcap"), strict=True):
        check(shown, vector["fields"])
        assert ("mrc.trimmed" in shown) == (vector["expect"] == "trimmed")


def test_it_agrees_with_decode_on_the_capture_of_a_verbs_program(lab):
    command = ["ib_write_bw", "-F", "-d", "mrc0", "-p", lab.port, "-n", 20, "-s", 9001]
    server = lab.start(BUILD / "mrc", "run", *command)
    lab.await_listener(server)
    client = lab.start(BUILD / "mrc", "run", "--pcap", "{pid}.pcap", "--fault", "loss=10%",
                       *command, "127.0.0.1")
    assert [client.wait(), server.wait()] == [0, 0], client.output
    capture = lab.directory / f"{client.popen.pid}.pcap"
    decoded = list(map(json.loads, mrc_decode("--json", capture).stdout.splitlines()))
    assert {"reth", "seth", "aeth"} <= {header for frame in decoded for header in frame}
    for shown, fields in zip(dissect(capture), decoded, strict=True):
        check(shown, fields)

    whole = next(frame for frame in independent.read_pcap(capture) if len(frame) > 4096)
    roce = whole[:96] + (4791).to_bytes(2) + whole[98:102] + b"\x0a" + whole[103:]
    independent.write_pcap(capture, [roce] + [whole[:size] for size in range(100, 150)])
    shown = dissect(capture)
    assert "infiniband.bth.opcode" in shown[0] and "mrc.reth.va" in shown[-1]
