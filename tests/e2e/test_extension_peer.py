"""A plain QP against the independent peer, which speaks what docs/extension.md specifies."""
import random
import struct

import pytest
from conftest import SEED
from independent_peer import (ACK, ANSWER, ANSWER_SACK, COMPARE_SWAP, FETCH_ADD, OUR_QP, READ,
                              RESENT, RNR_NAK, SACK, SEND_FIRST, SEND_LAST, SEND_LAST_IMM,
                              SEND_MIDDLE, SEND_ONLY, WRAP)
from test_peer import SOURCE, START, cabled, ends  # noqa: F401

pytestmark = pytest.mark.parametrize("ends", [{"plain": 1}], indirect=True, ids=["plain"])
REM_ACCESS_ERR = 10
HAS_ACK = 1 << 24


@pytest.fixture
def pair(ends):  # noqa: F811
    return ends


def test_a_send_waits_for_its_receive_and_lands_backwards(pair):
    puppet, peer = pair
    data = random.Random(SEED).randbytes(515)
    peer.message(SEND_FIRST, START, 1, 0, 0, 515, data[:256])
    nak = peer.expect(RNR_NAK)
    assert (nak.nacked, nak.reason) == (START, 0x20 + 12)
    puppet("receive", 9, 600)
    peer.message(SEND_LAST_IMM, START + 2, 1, 512, 0, 515, (77).to_bytes(4) + data[512:], plane=1)
    peer.message(SEND_MIDDLE, START + 1, 1, 256, 0, 515, data[256:512], plane=1)
    peer.expect(SACK, waiting=2)
    assert puppet("poll") == ""
    peer.message(SEND_FIRST, START, 1, 0, 0, 515, data[:256], flags=RESENT)
    assert peer.expect(ACK, psn=0).msn == 1
    assert puppet.completion() == (9, 0, 77) and puppet.memory(0, 516) == data + b"\0"


def test_its_sends_have_offsets_and_heed_an_rnr_nak(pair):
    puppet, peer = pair
    puppet("send", 1, 300)
    first, last = peer.expect(SEND_FIRST, psn=START), peer.expect(SEND_LAST, psn=START + 1)
    assert [(each.number, each.address, each.key, each.length) for each in (first, last)] == [
        (1, 0, HAS_ACK | START - 1, 300), (1, 256, HAS_ACK | START - 1, 300)]
    assert first.payload + last.payload == SOURCE[:300]
    peer.nack(first, 0x20 + 1, opcode=RNR_NAK)
    assert peer.expect(SEND_FIRST, psn=START).flags & RESENT
    peer.ack(START + 1)
    assert puppet.completion()[:2] == (1, 0)
    puppet("send", 2, 0)
    assert peer.expect(SEND_ONLY, psn=0).number == 2
    peer.message(SEND_ONLY, START, 1, 0, HAS_ACK | 0, 0)
    assert puppet.completion()[:2] == (2, 0)


def test_it_answers_reads_and_does_a_duplicate_atomic_once(pair):
    puppet, peer = pair
    peer.message(READ, START, 1, peer.address + 65536, peer.key, 300)
    answers = [peer.expect(ANSWER, psn=psn, qp=OUR_QP) for psn in (START, START + 1)]
    assert [(each.number, each.address, each.key, each.length) for each in answers] == [
        (1, 0, 0, 300), (1, 256, 0, 300)]
    assert answers[0].payload + answers[1].payload == SOURCE[:300]
    peer.sack(answers[1], START + 1, opcode=ANSWER_SACK)

    for _ in range(2):
        peer.message(FETCH_ADD, START + 1, 2, peer.address, peer.key, 8, struct.pack("!QQ", 5, 0))
    peer.message(COMPARE_SWAP, START + 2, 3, peer.address, peer.key, 8, struct.pack("!QQ", 9, 5))
    assert [peer.expect(ANSWER, psn=psn, number=psn + 2).payload for psn in (0, 1)] == [
        bytes(8), (5).to_bytes(8)]
    assert puppet.memory(0, 8) == struct.pack("=Q", 9)


def test_its_reads_complete_on_their_responses_alone(pair):
    puppet, peer = pair
    puppet("read", 1, 300)
    request = peer.expect(READ, psn=START)
    assert (request.number, request.address, request.key, request.length) == (1, 0x1000, 0x77, 300)
    peer.message(ANSWER, START + 1, 1, 256, 0, 300, SOURCE[256:300], plane=1)
    peer.message(ANSWER, START, 1, 0, 0, 300, SOURCE[:256])
    peer.expect(ANSWER_SACK, cack=START + 1)
    assert puppet.completion()[:2] == (1, 0) and puppet.memory(0, 301) == SOURCE[:300] + b"\0"

    puppet("add", 2, 258)
    assert peer.expect(FETCH_ADD, number=2).payload == struct.pack("!QQ", 258, 0)
    peer.message(ANSWER, (START + 2) % WRAP, 2, 0, 0, 8, (513).to_bytes(8))
    assert puppet.completion()[:2] == (2, 0) and puppet.memory(0, 8) == struct.pack("=Q", 513)

    puppet("read", 3, 8)
    peer.expect(READ, number=3)
    peer.message(ANSWER, 1, 3, 0, 0x62, 8)
    assert puppet.completion()[:2] == (3, REM_ACCESS_ERR)
