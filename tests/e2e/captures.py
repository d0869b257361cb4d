"""Builds MRC packets, the tags and tunnels around them, and capture files, byte by byte.

A frame in a capture is a Frame. A wrapping is a function from an Ethernet frame to a Frame.
"""
import random
import struct
import typing
import zlib

from conftest import SEED
from independent_decoder import BODY_SIZES

NULL, ETHERNET, PPP, RAW, LOOP, SLL, IPV4, IPV6, SLL2 = 0, 1, 9, 101, 108, 113, 228, 229, 276
TRIMMED = 47


class Frame(typing.NamedTuple):
    data: bytes
    link: int = ETHERNET
    lost: int = 0  # A snap length took this many bytes off the end.

    def snapped(self, size):
        return Frame(self.data[:size], self.link, max(len(self.data) - size, 0))


def ether_type_of(packet):
    return {4: 0x0800, 6: 0x86DD}[packet[0] >> 4]


def protocol_of(packet):
    return {4: 4, 6: 41}[packet[0] >> 4]


def ethernet(payload, ether_type=None):
    addresses = bytes.fromhex("02aabbccdd02 02aabbccdd01")
    return addresses + struct.pack("!H", ether_type or ether_type_of(payload)) + payload


def ipv4(protocol, payload, dscp=0, options=b"", fragment=0, net=192):
    size = 20 + len(options)
    header = bytearray(struct.pack("!BBHHHBBH8B", 0x40 | size // 4, dscp << 2, size + len(payload),
                                   7, fragment, 64, protocol, 0, net, 0, 2, 1, net, 0, 2, 2))
    header += options
    struct.pack_into("!H", header, 10, -sum(struct.unpack(f"!{size // 2}H", header)) % 0xFFFF)
    return bytes(header) + payload


def ipv6(protocol, payload, dscp=0, net=0xFC):
    addresses = b"".join(bytes([net]) + host.to_bytes(15) for host in (1, 2))
    return struct.pack("!IHBB", 6 << 28 | dscp << 22 | 5, len(payload), protocol,
                       64) + addresses + payload


def udp(port, payload):
    return struct.pack("!4H", 50000, port, 8 + len(payload), 0) + payload


def srh(protocol):
    return bytes([protocol, 2, 4, 0, 0, 0, 0, 0, 0xFC]) + bytes(15)


def gre(protocol, payload, flags=0):
    words = b"".join(value.to_bytes(4) for flag, value in ((0x8000, 0), (0x2000, 77), (0x1000, 5))
                     if flags & flag)
    return struct.pack("!HH", flags, protocol) + words + payload


def mrc_packet(opcode, version, dscp=0):
    """Returns an IP packet with a correct iCRC. Its fields are random."""
    draw = random.Random(f"{SEED} {opcode}").randbytes
    is_data = opcode not in BODY_SIZES
    bth = bytes([opcode, 0x10 if is_data else 0, 0xFF, 0xFF, 0]) + draw(3) + bytes(
        [0x10 if is_data else 0]) + draw(3)
    size = BODY_SIZES.get(opcode, 40 if opcode in (0xF3, 0xF4) else 44)
    datagram = udp(4971, bth + draw(size) + bytes(4))
    packet = ipv4(17, datagram, dscp, net=10) if version == 4 else ipv6(17, datagram, dscp, 0xFD)
    masked = bytearray(packet[:-4])
    size = len(packet) - len(datagram)
    masked[0] |= 0x0F if version == 6 else 0
    for index in [*((1, 8, 10, 11) if version == 4 else (1, 2, 3, 7)), size + 6, size + 7,
                  size + 12]:
        masked[index] = 0xFF
    return packet[:-4] + zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")


def srv6(packet, dscp=0):
    return ipv6(43, srh(protocol_of(packet)) + packet, dscp)


def tagged(*tags):
    return lambda frame: Frame(frame[:12] + bytes.fromhex("".join(tags)) + frame[12:])


def over_ipv4(protocol, payload, **options):
    return Frame(ethernet(ipv4(protocol, payload, **options)))


def over_udp(port, header, payload):
    return over_ipv4(17, udp(port, bytes.fromhex(header) + payload))


def erspan(protocol, header, frame, **options):
    payload = gre(protocol, bytes.fromhex(header) + frame, 0x1000 if header else 0)
    return over_ipv4(47, payload, **options)


def family_of(frame, order):
    return struct.pack(order + "I", 2 if frame[14] >> 4 == 4 else 30)


WRAPPINGS = {
    "plain": Frame,
    "padding and FCS": lambda f: Frame(f + bytes(6) + zlib.crc32(f + bytes(6)).to_bytes(4)[::-1]),
    "VLAN": tagged("8100 6007"),
    "QinQ": tagged("88a8 0064", "8100 0007"),
    "three tags": tagged("9100 0001", "8100 0002", "8100 0003"),
    "VN-Tag": tagged("8926 00010002"),
    "E-Tag": tagged("893f 000000010000"),
    "SLL": lambda f: Frame(struct.pack("!3H8s", 4, 1, 6, f[6:12]) + f[12:], SLL),
    "SLL, VLAN": lambda f: Frame(struct.pack("!3H8s2H", 0, 1, 6, f[6:12], 0x8100, 7) + f[12:], SLL),
    "SLL, whole frame": lambda f: Frame(struct.pack("!3H8sH", 4, 1, 6, f[6:12], 3) + f, SLL),
    "SLL2": lambda f: Frame(f[12:14] + struct.pack("!HIHBB8s", 0, 3, 1, 4, 6, f[6:12]) + f[14:],
                            SLL2),
    "raw IP": lambda f: Frame(f[14:], RAW),
    "raw IPv4 or IPv6": lambda f: Frame(f[14:], IPV4 if f[14] >> 4 == 4 else IPV6),
    "NULL": lambda f: Frame(family_of(f, "<") + f[14:], NULL),
    "LOOP": lambda f: Frame(family_of(f, ">") + f[14:], LOOP),
    "MPLS": lambda f: Frame(ethernet(bytes.fromhex("00064040 000c8140") + f[14:], 0x8847)),
    "pseudowire": lambda f: Frame(ethernet(bytes.fromhex("00064140 00000000") + f, 0x8847)),
    "MPLS in IP": lambda f: over_ipv4(137, bytes.fromhex("00064140") + f[14:]),
    "MPLS in UDP": lambda f: over_udp(6635, "00064140", f[14:]),
    "IP in IPv4": lambda f: over_ipv4(protocol_of(f[14:]), f[14:], options=b"\1\1\1\0"),
    "Ethernet in SRv6": lambda f: Frame(ethernet(ipv6(43, srh(143) + f))),
    "GRE": lambda f: over_ipv4(47, gre(ether_type_of(f[14:]), f[14:])),
    "GRE in UDP": lambda f: over_udp(4754, "", gre(0x6558, f)),
    "GRE tap": lambda f: over_ipv4(47, gre(0x6558, f, 0xB000)),
    "GRE in IPv6": lambda f: Frame(ethernet(ipv6(
        60, bytes.fromhex("2f00 040104 010100") + gre(ether_type_of(f[14:]), f[14:]), TRIMMED))),
    "Mellanox": lambda f: over_ipv4(47, gre(0x8949, bytes(22) + f)),
    "ERSPAN I": lambda f: erspan(0x88BE, "", f),
    # A mirror session may happen to use the DSCP of trimmed packets.
    "ERSPAN II": lambda f: erspan(0x88BE, "1007 002a 00000001", f, dscp=TRIMMED),
    "ERSPAN III": lambda f: erspan(0x22EB, "2007 002a 00000001 0000 0000", f),
    "ERSPAN III, subheader": lambda f: erspan(
        0x22EB, "2007 002a 00000001 0000 0001 0c000001 00000002", f),
    "VXLAN": lambda f: over_udp(4789, "08000000 00006300", f),
    "VXLAN-GPE": lambda f: over_udp(4790, f"0c00000{1 if f[14] >> 4 == 4 else 2} 00006300", f[14:]),
    "Geneve": lambda f: over_udp(6081, "02006558 00006300 ffff0101 00000000", f),
    "mirrored VXLAN": lambda f: erspan(0x88BE, "", over_udp(4789, "08000000 00006300", f).data),
}


def pcap(frames, order="<", magic=0xA1B2C3D4):
    header = struct.pack(order + "IHHQII", magic, 2, 4, 0, 262144, frames[0].link)
    return header + b"".join(
        struct.pack(order + "4I", 1700000000 + number, 7 * number, len(data), len(data) + lost)
        + data for number, (data, _, lost) in enumerate(frames))


def padded(data):
    return data + bytes(-len(data) % 4)


class Pcapng:
    """Each method returns a block in this section's byte order."""

    def __init__(self, order="<"):
        self.order = order

    def block(self, kind, layout, *fields, data=b""):
        body = struct.pack(self.order + layout, *fields) + padded(data)
        length = struct.pack(self.order + "I", len(body) + 12)
        return struct.pack(self.order + "I", kind) + length + body + length

    def option(self, code, value):
        return struct.pack(self.order + "HH", code, len(value)) + padded(value)

    def section(self, version=1):
        return self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, version, 0, -1)

    def interface(self, link, snap_length=0, resolution=None):
        options = self.option(2, b"plane")
        if resolution is not None:
            options += self.option(9, bytes([resolution])) + self.option(0, b"")
        return self.block(1, "HHI", link, 0, snap_length, data=options)

    def packet(self, frame, interface=0, ticks=0):
        size = len(frame.data)
        return self.block(6, "5I", interface, *divmod(ticks, 1 << 32), size, size + frame.lost,
                          data=padded(frame.data) + self.option(1, b"a comment"))


def pcapng(frames):
    """Returns a capture with an interface for each link type."""
    blocks = Pcapng()
    links = sorted({frame.link for frame in frames})
    return b"".join([blocks.section(), *map(blocks.interface, links),
                     *(blocks.packet(frame, links.index(frame.link)) for frame in frames)])
