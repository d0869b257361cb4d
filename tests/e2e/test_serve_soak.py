"""Clients of `mrc serve` are killed and stopped at random, and the server is restarted."""
import os
import pathlib
import random
import re
import signal
import time

import pytest
from conftest import FULL, SEED
from sharing import Transfer, serve, share

SECONDS = float(os.environ.get("MRC_SOAK_SECONDS", 45))


def footprint(process):
    """Returns the private memory in KiB, the mapped rings, and the descriptors."""
    home = pathlib.Path(f"/proc/{process.popen.pid}")
    return (int(re.search(r"RssAnon:\s+(\d+)", (home / "status").read_text())[1]),
            (home / "maps").read_text().count("mrc-rings"), len(list((home / "fd").iterdir())))


@pytest.mark.skipif(not FULL, reason="the soak is part of --full")
def test_the_survivors_notice_nothing(net):
    servers = dict(zip("ab", share(net, served=True)))
    generator = random.Random(SEED)
    survivors = [Transfer(net, "b", "a", 0), Transfer(net, "a", "a", 1)]
    # Only host a's server is restarted, so b's shows whether a server grows.
    watched = [servers["b"], survivors[0].client, survivors[0].server, survivors[1].client]
    samples = []
    counts = {"kill": 0, "stop": 0, "restart": 0}
    end = time.monotonic() + SECONDS
    while time.monotonic() < end or len(samples) < 6:
        victim = Transfer(net, generator.choice("ab"), generator.choice("ab"), 2)
        victim.await_progress()
        target = generator.choice([victim.client, victim.server])
        action = generator.choice(list(counts))
        counts[action] += 1
        target.popen.send_signal(signal.SIGKILL if action == "kill" else signal.SIGSTOP)
        if action == "restart":
            servers["a"].popen.kill()
            servers["a"].wait()
            time.sleep(generator.uniform(0, 1))
            servers["a"] = serve(net, "a")
        for survivor in survivors:
            survivor.await_progress()
        for process in (victim.client, victim.server):
            process.popen.kill()
            process.wait()
        for survivor in survivors:
            survivor.await_progress()
        samples.append([footprint(process) for process in watched])

    for survivor in survivors:
        survivor.finish()
    print(counts, samples[len(samples) // 2], samples[-1])
    for earlier, later in zip(samples[len(samples) // 2], samples[-1]):
        assert later[0] - earlier[0] < 2048 and later[1:] == earlier[1:]
