"""Reads MRC frames from the specification's tables, sharing nothing with lib/."""
import ipaddress
import struct
import zlib

BODY_SIZES = {0xD1: 4, 0xD8: 16, 0xD9: 36, 0xDC: 36, 0xDD: 20, 0xDE: 16,
              0xF1: 20, 0xFC: 36, 0xFD: 20, 0xFE: 16}


def read_pcap(path):
    data = path.read_bytes()
    assert struct.unpack_from("<I", data)[0] == 0xA1B23C4D
    at = 24
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        yield data[at + 16:at + 16 + length]
        at += 16 + length


def resolves_an_address(frame):
    """Whether the frame is ARP or ICMPv6."""
    packet = frame[16:] if frame[12:14] == b"\x81\x00" else frame[12:]
    return packet[:2] == b"\x08\x06" or (packet[:2] == b"\x86\xdd" and packet[8] == 58)


def write_pcap(path, frames):
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 1) + b"".join(records))


def strip_encapsulation(frame, fields):
    at = 18 if frame[12:14] == b"\x81\x00" else 14
    packet = frame[at:]
    assert frame[at - 2:at] == {4: b"\x08\x00", 6: b"\x86\xdd"}[packet[0] >> 4]
    if packet[0] >> 4 == 4 or packet[6] == 17:
        return packet
    assert int.from_bytes(packet[4:6], "big") == len(packet) - 40
    fields["carrier"] = ipaddress.ip_address(packet[24:40])
    protocol, packet = packet[6], packet[40:]
    if protocol == 43:
        assert packet[1:5] == bytes([2, 4, 0, 0])
        fields["segment"] = ipaddress.ip_address(packet[8:24])
        protocol, packet = packet[0], packet[24:]
    assert protocol == {4: 4, 6: 41}[packet[0] >> 4]
    return packet


def check_icrc(packet):
    """Returns the UDP datagram."""
    masked = bytearray(packet[:-4])
    if packet[0] == 0x45:
        size, variant = 20, [1, 8, 10, 11]
        assert int.from_bytes(packet[2:4], "big") == len(packet) and packet[9] == 17
        assert sum(struct.unpack("!10H", packet[:20])) % 0xFFFF == 0
    else:
        size, variant = 40, [1, 2, 3, 7]
        assert int.from_bytes(packet[4:6], "big") == len(packet) - 40 and packet[6] == 17
        masked[0] |= 0x0F
    for index in variant + [size + 6, size + 7, size + 12]:
        masked[index] = 0xFF
    assert zlib.crc32(b"\xff" * 8 + masked) == int.from_bytes(packet[-4:], "little")
    return packet[size:]


def decode(frame):
    """Returns the frame's fields, and fails an assertion if anything is out of place."""
    fields = {}
    datagram = check_icrc(strip_encapsulation(frame, fields))
    fields["sport"], port, length, checksum = struct.unpack_from("!4H", datagram)
    assert (port, length, checksum, length % 4) == (4971, len(datagram), 0, 0)
    opcode, bits, p_key, qp, word = struct.unpack_from("!BBHII", datagram, 8)
    assert (bits & 0x4F, p_key, qp >> 24, word & 0x4F000000) == (0, 0xFFFF, 0, 0)
    fields.update(opcode=opcode, psn=word & 0xFFFFFF)
    body = datagram[20:-4]
    if opcode in BODY_SIZES:
        assert len(body) == BODY_SIZES[opcode]
        if opcode == 0xDC:
            fields["entropy"] = int.from_bytes(body[4:8], "big")
        return fields
    assert 0xC6 <= opcode <= 0xCB and word & 0x10000000 and body[6:8] == b"\x00\x01"
    fields["va"], _, fields["dmalen"] = struct.unpack_from("!QII", body, 8)
    pad = bits >> 4 & 3
    assert body[len(body) - pad:] == bytes(pad)
    fields["payload"] = body[28 if opcode in (0xC9, 0xCB) else 24:len(body) - pad]
    return fields
