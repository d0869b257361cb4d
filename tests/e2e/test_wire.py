"""Our frames as another decoder sees them, and other people's as `mrc decode` does."""
import json
import os
import pathlib
import struct
import subprocess

import independent_decoder as independent
import pytest
from conftest import BUILD

VECTORS = pathlib.Path(os.environ.get("MRC_VECTORS", "/nonexistent"))


def mrc_decode(*arguments):
    return subprocess.run([BUILD / "mrc", "decode", *arguments], capture_output=True, text=True,
                          timeout=60)


@pytest.mark.parametrize("prefix, device, port", [
    (None, "", ""), ("10.0.0.", "", "vlan = 7"), ("fd00::", "", ""),
    ("fd00::", 'routing = "structured"', ""), ("10.0.0.", 'routing = "srv6"', ""),
    ("fd00::", 'routing = "srv6"\nsrh = true', "vlan = 7"),
])
def test_an_independent_decoder_accepts_our_frames(lab, prefix, device, port):
    server, client = (lab.memif_config(role, f"{prefix}{node}", 2, device, port) if prefix else ""
                      for node, role in ((1, "server"), (2, "client")))
    report, _ = lab.run("bw", "-s 10001 -n 100 --write_with_imm --data_validation --fault loss=3%",
                        server, client + " --pcap c.pcap")
    assert report["mrc"]["bytes_verified"] == 1000100
    capture = lab.directory / "c.pcap"
    frames = [independent.decode(frame) for frame in independent.read_pcap(capture)
              if not independent.resolves_an_address(frame)]
    assert {frame["opcode"] for frame in frames} >= {0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xD1, 0xDC}

    data = {frame["psn"]: frame for frame in frames if frame.get("dmalen") == 10001}
    assert sum(len(frame["payload"]) for frame in data.values()) == 1000100
    for psn, frame in data.items():
        if frame["opcode"] != 0xC6:
            assert frame["va"] == data[(psn - 1) % 2 ** 24]["va"] + 4096
    ports = {frame["sport"] for frame in frames}
    echoed = {frame["entropy"] & 0xFFFF for frame in frames if "entropy" in frame}
    assert echoed and echoed <= ports
    carriers = {frame.get("carrier") for frame in data.values()}
    assert len(carriers) == (4 if prefix is None else 2 if "srv6" in device else 1)
    assert all(frame.get("segment") == (frame["carrier"] if "srh" in device else None)
               for frame in frames)

    ours = [json.loads(line) for line in mrc_decode("--json", capture).stdout.splitlines()]
    assert [(frame["bth"]["psn"], frame["icrc_ok"]) for frame in ours if "bth" in frame] == [
        (frame["psn"], True) for frame in frames]


@pytest.mark.skipif(not VECTORS.is_file(), reason="MRC_VECTORS names no file of golden frames")
def test_decode_gives_the_fields_of_the_golden_frames(tmp_path):
    vectors = json.loads(VECTORS.read_text())["vectors"]
    assert vectors
    capture = tmp_path / "golden.pcap"
    independent.write_pcap(capture, [bytes.fromhex(vector["hex"]) for vector in vectors])
    assert [json.loads(line) for line in mrc_decode("--json", capture).stdout.splitlines()] == [
        {**vector["fields"], "icrc_ok": None if vector["expect"] == "trimmed" else True}
        for vector in vectors]
    labels = {"trimmed": "[trimmed]", "in_transit": "[in transit]",
              "unsupported_opcode": "UNSUPPORTED", "accept": " psn "}
    for vector, line in zip(vectors, mrc_decode(capture).stdout.splitlines(), strict=True):
        assert labels[vector["expect"]] in line


def test_decode_names_damage(lab):
    lab.run("lat", "-n 5", client="--pcap c.pcap")
    capture = lab.directory / "c.pcap"
    frame = next(independent.read_pcap(capture))
    independent.write_pcap(capture, [frame[:-1] + bytes([frame[-1] ^ 1]), frame[:70], bytes(60)])
    lines = mrc_decode(capture).stdout.splitlines()
    assert "BAD iCRC" in lines[0] and "truncated" in lines[1] and "not MRC" in lines[2]

    capture.write_bytes(capture.read_bytes()[:-10])
    result = mrc_decode(capture)
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 2)
    assert "damaged at frame 3" in result.stderr
    assert mrc_decode(__file__).returncode == 2


def pcapng_block(order, kind, body):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


@pytest.mark.parametrize("order", "<>")
def test_decode_reads_pcap_and_pcapng_of_either_byte_order(lab, order):
    lab.run("lat", "-n 5", client="--pcap c.pcap")
    capture = lab.directory / "c.pcap"
    frame = next(independent.read_pcap(capture))
    expected = json.loads(mrc_decode("--json", capture).stdout.splitlines()[0])["bth"]
    frames = [frame, frame[:12] + b"\x81\0\0\7" + frame[12:], frame[:60]]
    records = [struct.pack(order + "4I", 0, 0, len(each), max(len(each), len(frame))) + each
               for each in frames]
    for content in (
            struct.pack(order + "IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 1) + b"".join(records),
            pcapng_block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
            + pcapng_block(order, 1, struct.pack(order + "HHI", 1, 0, 65535))
            + b"".join(pcapng_block(order, 6, bytes(4) + record) for record in records)):
        (lab.directory / "a capture").write_bytes(content)
        plain, tagged, cut = map(
            json.loads, mrc_decode("--json", lab.directory / "a capture").stdout.splitlines())
        assert plain["bth"] == tagged["bth"] == expected and tagged["vlan"]["id"] == 7
        assert tagged["icrc_ok"] and cut["error"] == "truncated"
