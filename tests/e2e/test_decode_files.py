"""`mrc decode` on the files and pipes that capture tools produce."""
import bz2
import decimal
import gzip
import io
import lzma
import os
import select
import signal
import struct
import subprocess
import zipfile
import zlib

import captures as c
import pytest
from captures import Frame
from conftest import BUILD, FULL
from test_decode_frames import SACK, WRITE, decode, judged, tshark

DECODE = [BUILD / "mrc", "decode"]
FRAMES = [Frame(WRITE), Frame(SACK), Frame(WRITE)]
BLOCKS = c.Pcapng()


def decode_bytes(content):
    """Returns the exit status, the lines and the error."""
    done = subprocess.run([*DECODE, "-"], input=content, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode().splitlines(), done.stderr.decode()


def test_a_real_capture_that_is_snapped_merged_and_compressed(lab):
    lab.run("bw", "-s 9001 -n 10", client="--pcap c.pcap")
    (lab.directory / "any.pcap").write_bytes(c.pcap([c.WRAPPINGS["SLL2"](SACK)]))
    for command in ("editcap -F nsecpcap -s 128 c.pcap cut.pcap",
                    "mergecap -w all.pcapng c.pcap cut.pcap any.pcap", "gzip cut.pcap all.pcapng"):
        subprocess.run(command.split(), cwd=lab.directory, check=True, timeout=60)
    whole = decode(lab.directory / "c.pcap", "--json")
    cut = decode(lab.directory / "cut.pcap.gz", "--json")
    assert [frame["bth"] for frame in cut] == [frame["bth"] for frame in whole]
    merged = judged(lab.directory / "all.pcapng.gz")
    assert sorted(map(str, merged)) == sorted(
        map(str, whole + cut + decode(lab.directory / "any.pcap", "--json")))


def test_sections_byte_orders_and_time_resolutions(tmp_path):
    content = b""
    raw = c.WRAPPINGS["raw IP"](WRITE)
    for order, resolution, second in (("<", None, 10**6), (">", 9, 10**9), ("<", 3, 10**3),
                                      (">", 0x8A, 2**10), ("<", 0, 1)):
        blocks = c.Pcapng(order)
        ticks = (1700000000 - len(content)) * second + second // 4
        content += b"".join([
            blocks.section(), blocks.interface(c.ETHERNET, 0, resolution),
            blocks.block(4, "I", 0), blocks.block(0x777, "", data=bytes(100000)),
            blocks.interface(c.RAW, 128), blocks.packet(Frame(SACK), 0, ticks),
            blocks.packet(raw, 1, 1700000000 * 10**6 + 1), blocks.block(5, "3I", 0, 0, 0),
            blocks.block(2, "HH4I", 0, 9, *divmod(ticks, 1 << 32), len(WRITE), len(WRITE),
                         data=WRITE)])
    capture = tmp_path / "c.pcapng"
    capture.write_bytes(content)
    assert [frame["icrc_ok"] for frame in decode(capture, "--json")] == [True] * 15
    assert [decimal.Decimal(line.split()[1]) for line in decode(capture)] == [
        decimal.Decimal(shown["frame.time_relative"])
        for shown in tshark(capture, "frame.time_relative")]


def test_time_offsets_and_simple_packet_blocks():
    offset = BLOCKS.block(1, "HHI", c.ETHERNET, 0, 0, data=BLOCKS.option(14, struct.pack("<q", 60)))
    status, lines, _ = decode_bytes(b"".join([
        BLOCKS.section(), BLOCKS.interface(c.ETHERNET, 111), offset, BLOCKS.packet(Frame(WRITE)),
        BLOCKS.packet(Frame(WRITE), 1), BLOCKS.block(3, "I", len(WRITE), data=WRITE),
        BLOCKS.block(3, "I", len(SACK), data=SACK[:111])]))
    assert status == 0 and [float(line.split()[1]) for line in lines] == [0, 60, 60, 60]
    assert "iCRC" not in lines[2] and f"111 of {len(SACK)} bytes" in lines[3]


def test_pcap_of_each_link_type_byte_order_and_resolution():
    for name in ("plain", "SLL", "SLL2", "raw IP", "raw IPv4 or IPv6", "NULL", "LOOP"):
        for order, magic, time in (("<", 0xA1B2C3D4, "1.000007000"),
                                   (">", 0xA1B23C4D, "1.000000007")):
            status, lines, _ = decode_bytes(c.pcap([c.WRAPPINGS[name](SACK)] * 2, order, magic))
            assert status == 0 and lines[1].startswith(f"2 {time} fd00::1 > fd00::2 via "), name
            assert " ooo " in lines[1] and "iCRC" not in lines[1]


def test_gzip_of_any_size_and_in_several_members():
    content = c.pcap(FRAMES * 1000)
    expected = decode_bytes(content)
    assert expected[0] == 0 and len(expected[1]) == 3000
    parts = [content[:2], b"", content[2:1001], content[1001:]]
    assert decode_bytes(gzip.compress(content)) == expected
    assert decode_bytes(b"".join(map(gzip.compress, parts)) + bytes(512)) == expected


@pytest.mark.parametrize("form, compressed, source", [
    (c.pcap, False, "pipe"), (c.pcapng, False, "fifo"), (c.pcap, True, "non-blocking pipe"),
    (c.pcapng, True, "pipe")])
def test_a_line_appears_when_its_frame_arrives(tmp_path, form, compressed, source):
    if source == "fifo":
        os.mkfifo(tmp_path / "fifo")
        process = subprocess.Popen([*DECODE, tmp_path / "fifo"], stdout=subprocess.PIPE)
        writer = tmp_path / "fifo"
    else:
        reader, writer = os.pipe()
        os.set_blocking(reader, source == "pipe")
        process = subprocess.Popen([*DECODE, "-"], stdin=reader, stdout=subprocess.PIPE)
        os.close(reader)
    packer = zlib.compressobj(wbits=31)
    with process, open(writer, "wb", buffering=0) as pipe:
        sent = 0
        for count in (1, 2, 3):
            part = form(FRAMES[:count])[sent:]
            sent += len(part)
            if compressed:
                part = packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH)
            for byte in part:
                pipe.write(bytes([byte]))
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline().startswith(b"%d " % count)
        pipe.write(packer.flush() if compressed else b"")
    assert process.returncode == 0


@pytest.mark.parametrize("form", [c.pcap, c.pcapng])
def test_a_file_that_is_cut_off_gives_its_whole_frames_and_an_error(form):
    content = form(FRAMES)
    _, whole, _ = decode_bytes(content)
    sizes = range(len(form(FRAMES[:2])) + 1, len(content))
    for size in sizes if FULL else [*sizes[::23], sizes[-1]]:
        packer = zlib.compressobj(wbits=31)
        unfinished = packer.compress(content[:size]) + packer.flush(zlib.Z_SYNC_FLUSH)
        for cut in (content[:size], unfinished):
            status, lines, error = decode_bytes(cut)
            assert (status, lines) == (1, whole[:2])
            assert "standard input is damaged at frame 3: it is cut off" in error


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("c.pcap", content)
    return archive.getvalue()


PCAP, PCAPNG = c.pcap(FRAMES), c.pcapng(FRAMES)
REFUSALS = [
    (b"", 2, 0, "it is empty"),
    (b"12:00:00.000000 IP6 fd00::1 > fd00::2: UDP\n", 2, 0, "tcpdump -w"),
    (PCAP[:10], 2, 0, "truncated"),
    (bz2.compress(PCAP), 2, 0, "bzip2 -dc FILE | mrc decode -"),
    (lzma.compress(PCAP), 2, 0, "xz -dc"),
    (zipped(PCAP), 2, 0, "unzip -p"),
    (b"\x28\xb5\x2f\xfd" + PCAP, 2, 0, "zstd -dc"),
    (b"\x04\x22\x4d\x18" + PCAP, 2, 0, "lz4 -dc"),
    (gzip.compress(gzip.compress(PCAP)), 2, 0, "gzip -dc"),
    (gzip.compress(PCAP)[:-8] + bytes(8), 1, 3, "gzip data is corrupt"),
    (gzip.compress(PCAPNG)[:-1], 1, 3, "cut off in the middle of its gzip data"),
    (c.pcap([Frame(bytes(20), c.PPP)]), 2, 0, "link type PPP"),
    (c.pcapng([Frame(bytes(20), 60000)]), 2, 1, "link type 60000"),
    (PCAP + PCAP, 1, 3, "mergecap"),
    (PCAP + b"\x7f" * 16, 1, 3, "capture length"),
    (BLOCKS.section(version=2), 2, 0, "pcapng version 2"),
    (PCAPNG + BLOCKS.section()[:8] + bytes(20), 1, 3, "byte-order mark"),
    (PCAPNG + BLOCKS.section() + BLOCKS.packet(FRAMES[0]), 1, 3, "undeclared interface 0"),
    (PCAPNG + bytes(12), 1, 3, "impossible length 0"),
    (PCAPNG + struct.pack("<3I", 6, 0xFFFFFFF0, 0), 1, 3, "claims to have"),
    (PCAPNG[:-4] + bytes(4), 1, 2, "two lengths differ"),
    (PCAPNG + BLOCKS.block(6, "5I", 0, 0, 0, 99, 99), 1, 3, "too short for its contents"),
    (PCAPNG + BLOCKS.interface(c.RAW, 0, 64), 1, 3, "time resolution"),
    (PCAPNG + BLOCKS.interface(c.RAW) * 65536, 1, 3, "more than 65536 interfaces"),
]


@pytest.mark.parametrize("content, status, frames, words", REFUSALS,
                         ids=[refusal[-1] for refusal in REFUSALS])
def test_an_error_names_its_cause(content, status, frames, words):
    got, lines, error = decode_bytes(content)
    assert (got, len(lines)) == (status, frames) and words in error


def test_a_path_that_is_no_file_is_named_safely(tmp_path):
    for path, words in ((tmp_path, b"Is a directory"), ("no\x1b[2J", b"no\\x1b[2J as a capture")):
        done = subprocess.run([*DECODE, path], capture_output=True, timeout=60)
        assert done.returncode == 2 and words in done.stderr


def test_output_that_cannot_be_written_ends_the_run():
    """Standard input stays open, as it does in a live capture."""
    reader, closed_pipe = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full, open(closed_pipe, "wb") as closed:
        for output, status, words in ((full, 1, b"cannot write the output"),
                                      (closed, -signal.SIGPIPE, b"")):
            with subprocess.Popen([*DECODE, "-"], stdin=subprocess.PIPE, stdout=output,
                                  stderr=subprocess.PIPE, bufsize=0) as process:
                process.stdin.write(PCAP)
                assert process.wait(60) == status and words in process.stderr.read()
