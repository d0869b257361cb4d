"""An MRC endpoint played by hand over raw sockets. It shares nothing with lib/."""
import ipaddress
import select
import struct
import time
import types
import zlib

import independent_decoder

FIRST, MIDDLE, LAST, LAST_IMM, ONLY, ONLY_IMM = range(0xC6, 0xCC)
ACK, REQUEST, RESPONSE, SACK, NACK, PROBE = 0xD1, 0xD8, 0xD9, 0xDC, 0xDD, 0xDE
# These are the opcodes of docs/extension.md, whose response to a READ or an atomic is ANSWER here.
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM = range(0xE0, 0xE6)
READ, ANSWER, RNR_NAK, COMPARE_SWAP, FETCH_ADD, ANSWER_SACK = 0xEC, 0xF0, 0xF1, 0xF3, 0xF4, 0xFC
WITH_RETH = {*range(FIRST, ONLY_IMM + 1), *range(SEND_FIRST, SEND_ONLY_IMM + 1), READ, ANSWER,
             COMPARE_SWAP, FETCH_ADD}
ASK, RESENT = 0x80, 0x20
OUR_QP = 0x123456
WRAP = 1 << 24


def address(text):
    return ipaddress.ip_address(text).packed


def read(frame, plane):
    """Checks its lengths and its iCRC, and gives its fields."""
    datagram = independent_decoder.check_icrc(frame[14:])
    port, udp_port, udp_length = struct.unpack_from("!3H", datagram)
    opcode, bits, _, qp, word = struct.unpack_from("!BBHII", datagram, 8)
    first_word, body = int.from_bytes(frame[14:18], "big"), datagram[20:-4]
    packet = types.SimpleNamespace(
        plane=plane, dscp=first_word >> 22 & 63, label=first_word & 0xFFFF, port=port, qp=qp,
        udp_port=udp_port, udp_length=udp_length, opcode=opcode, flags=word >> 24, psn=word % WRAP,
        body=body)
    if opcode in (SACK, ANSWER_SACK):
        (flags, packet.trigger, packet.entropy, packet.qps, packet.cack, packet.mpr, offset, bitmap,
         packet.waiting, packet.units) = struct.unpack("!xBhIIIxBhQ2xHI", body)
        packet.mark, packet.answers_probe = flags >> 5, bool(flags & 2)
        packet.marked = {(packet.cack + offset + i) % WRAP for i in range(64) if bitmap >> i & 1}
    elif opcode in (NACK, RNR_NAK):
        packet.reason, packet.entropy, packet.nacked, packet.cc_type = struct.unpack(
            "!2xBxI4xIB3x", body)
    elif opcode == ACK:
        packet.syndrome, packet.msn = body[0], int.from_bytes(body[1:], "big")
    elif opcode in WITH_RETH:
        packet.number = int.from_bytes(body[:2], "big")
        packet.address, packet.key, packet.length = struct.unpack_from("!QII", body, 8)
        packet.payload = body[24:len(body) - (bits >> 4 & 3)]
    return packet


class Peer:
    def __init__(self, sockets, mac, udp_port):
        self.sockets, self.mac, self.udp_port = sockets, mac, udp_port
        self.their_qp = self.address = self.key = None
        self.heard = []

    def frame(self, opcode, psn, body, flags=0, pad=0, qp=None, source="fd00::2", dscp=0, ecn=0,
              udp_length=None, bits=0):
        bth = struct.pack("!BBHII", opcode, bits | pad << 4, 0xFFFF, qp or self.their_qp,
                          flags << 24 | psn % WRAP)
        size = 8 + len(bth + body) + 4
        packet = (struct.pack("!IHBB", 6 << 28 | dscp << 22 | ecn << 20 | 0xABCD, size, 17, 64)
                  + address(source) + address("fd00::1")
                  + struct.pack("!4H", 0xC123, self.udp_port, udp_length or size, 0) + bth + body)
        invariant = (b"\xff" * 8 + b"\x6f\xff\xff\xff" + packet[4:7] + b"\xff" + packet[8:46]
                     + b"\xff\xff" + packet[48:52] + b"\xff" + packet[53:])
        return (self.mac + b"\x02" * 6 + b"\x86\xdd" + packet
                + zlib.crc32(invariant).to_bytes(4, "little"))

    def send(self, *arguments, plane=0, cut=None, **options):
        self.sockets[plane].send(self.frame(*arguments, **options)[:cut])

    def write(self, psn, offset, payload, opcode=ONLY, length=None, immediate=None, key=None,
              flags=ASK, **options):
        rest = (b"" if immediate is None else immediate.to_bytes(4, "big")) + payload
        self.message(opcode, psn, 0, self.address + offset, key or self.key,
                     len(payload) if length is None else length, rest, flags, **options)

    def message(self, opcode, psn, number, address, key, length, rest=b"", flags=ASK, **options):
        """Sends a packet with a METH and a RETH. `rest` is any immediate, and the payload."""
        pad = -len(rest) % 4
        body = struct.pack("!H2xQII", number, address, key, length) + rest + bytes(pad)
        self.send(opcode, psn, body, flags, pad, **options)

    def ack(self, psn, syndrome=0x1F, **options):
        self.send(ACK, psn, bytes([syndrome, 0, 0, 0]), **options)

    def qp_fields(self, swapped):
        return struct.pack("!2H", *(qp & 0xFFFF for qp in (self.their_qp, OUR_QP)[::-1 if swapped
                                                                                  else 1]))

    def sack(self, trigger, cack, received=(), swapped=False, mpr=0, opcode=SACK, **options):
        """`swapped` takes the other reading of the EV's halves and of the two QP fields."""
        probe = trigger.opcode == PROBE
        halves = (trigger.label, trigger.port)[::-1 if swapped else 1]
        body = (bytes([0, 2 * probe])
                + (trigger.body[4:6] if probe else struct.pack("!H", (trigger.psn - cack) % 65536))
                + struct.pack("!2H", *halves) + self.qp_fields(swapped)
                + struct.pack("!IxBhQ8x", cack % WRAP, mpr, 0,
                              sum(1 << (psn - cack) % WRAP for psn in received)))
        self.send(opcode, cack, body, trigger.flags & RESENT, **options)

    def nack(self, trigger, reason, swapped=False, opcode=NACK, **options):
        body = (struct.pack("!2xBx2H", reason, trigger.label, trigger.port)
                + self.qp_fields(swapped) + struct.pack("!IBx", trigger.psn, 0x20)
                + trigger.body[4:6])
        self.send(opcode, trigger.psn, body, trigger.flags & RESENT, **options)

    def expect(self, *opcodes, **fields):
        """Takes the first such packet from those that were heard, or that come."""
        deadline = time.monotonic() + 20
        while True:
            for packet in self.heard:
                if packet.opcode in opcodes and all(getattr(packet, name) == value
                                                    for name, value in fields.items()):
                    self.heard.remove(packet)
                    return packet
            assert time.monotonic() < deadline, self.heard[-8:]
            for ready in select.select(self.sockets, [], [], 1)[0]:
                frame = ready.recv(9000)
                if frame[12:14] == b"\x86\xdd" and frame[20] == 17:
                    self.heard.append(read(frame, self.sockets.index(ready)))

    def settle(self):
        """Returns once all that was sent before, on each plane, has been dealt with."""
        for plane in range(len(self.sockets)):
            for number in (1, 2):
                self.send(REQUEST, number, b"\0\1" + bytes(14), qp=2, plane=plane)
                self.expect(RESPONSE, psn=number, plane=plane)
