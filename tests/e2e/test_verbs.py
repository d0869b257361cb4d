"""Debian's verbs programs, unmodified, under `mrc run`."""
import os
import pathlib
import re
import signal
import subprocess

import pytest
from conftest import BUILD, FULL, SEED

ROUTES = ["preload", "standin", "provider"]
BANDWIDTH = ["-n 200", "-a -n 20", "-b -n 200", "-q 4 -n 200"]
LATENCY = ["-n 200", "-a -n 10"]
PERFTEST = ([("write_bw", flags) for flags in BANDWIDTH]
            + [("write_lat", flags) for flags in LATENCY])


@pytest.mark.parametrize("route", ROUTES)
def test_devices_are_listed_and_queried_without_dpdk(lab, route):
    listing = lab.under(route, "ibv_devices")
    assert listing.wait() == 0 and re.search(r"mrc0\s+026d72", listing.output), listing.output
    details = lab.under(route, "ibv_devinfo", "-v", "-d", "mrc0", LD_DEBUG="files")
    assert details.wait() == 0 and "PORT_ACTIVE" in details.output, details.output
    assert re.search(r"GID\[  3\]:\s+fd00:6d:7263::1, RoCE v2", details.output)
    assert "libmrc" in details.output and "librte" not in details.output


@pytest.mark.parametrize("tool,flags", PERFTEST)
@pytest.mark.parametrize("route", ROUTES)
def test_perftest(lab, route, tool, flags):
    if "-a" in flags and not FULL:
        pytest.skip("the next test sweeps the sizes on one route; the others are part of --full")
    assert len(lab.perftest(route, tool, flags)) == (23 if "-a" in flags else 1)


@pytest.mark.parametrize("tool,flags", PERFTEST)
def test_perftest_with_loss_and_reordering(lab, tool, flags):
    lab.environment["MRC_FAULT"] = "loss=1%,reorder=10%"
    assert len(lab.perftest("auto", tool, flags)) == (23 if "-a" in flags else 1)


@pytest.mark.parametrize("tool,flags", [("send_bw", "--use-srq"), ("send_lat", "-c UD"),
                                        ("read_bw", ""), ("atomic_lat", "")])
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_has_the_other_operations(lab, route, tool, flags):
    assert len(lab.perftest(route, tool, f"-n 50 {flags}")) == 1


@pytest.mark.parametrize("route", ROUTES)
def test_a_watcher_of_memory_never_sees_a_stale_byte(lab, route):
    watcher = lab.under(route, BUILD / "tests/watcher", SEED, 10000 if FULL else 600,
                        MRC_FAULT="reorder=40%,loss=1%,dup=2%;delay=50us,plane=1")
    assert watcher.wait(1800) == 0, watcher.output


def test_the_watcher_sees_stale_bytes_without_the_ordering(lab):
    watcher = lab.under("preload", BUILD / "tests/watcher", SEED, 600, "unordered",
                        LD_PRELOAD=str(BUILD / "libmrc.so"),
                        MRC_FAULT="reorder=40%,loss=1%,dup=2%;delay=50us,plane=1")
    assert watcher.wait() == 3, watcher.output


OPENS_VERBS = """
import ctypes, sys
libc = ctypes.CDLL(None)
libc.dlvsym.restype = ctypes.c_void_p
verbs = ctypes.c_void_p(ctypes.CDLL(sys.argv[1], mode=ctypes.RTLD_LOCAL)._handle)
def function(name, *types):
    return ctypes.CFUNCTYPE(*types)(libc.dlvsym(verbs, name, b"IBVERBS_1.1"))
devices = function(b"ibv_get_device_list", ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)(None)
name = function(b"ibv_get_device_name", ctypes.c_char_p, ctypes.c_void_p)
print([name(devices[0])] if devices and devices[0] else [])
"""


@pytest.mark.parametrize("route,library", [("auto", "libibverbs.so"), ("provider", "libibverbs.so"),
                                           ("standin", "libibverbs.so.1"),
                                           ("preload", "libibverbs.so.1"),
                                           ("preload", BUILD / "libmrc.so")])
def test_a_program_that_dlopens_verbs(lab, route, library):
    program = lab.under(route, "/usr/bin/python3", "-c", OPENS_VERBS, library)
    assert program.wait() == 0 and "mrc0" in program.output, program.output


def test_the_provider_declines_another_layout(lab):
    source = lab.directory / "shifted.c"
    source.write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        void verbs_set_ops(void* context, void** table) {
          void (*real)(void*, void**) = dlsym(RTLD_NEXT, "verbs_set_ops");
          real(context, table + (table[0] == table));  /* as if a verb had been added */
        }""")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", source.with_suffix(".so")], check=True)
    listing = lab.under("provider", "ibv_devices", LD_PRELOAD=str(source.with_suffix(".so")))
    assert listing.wait() == 0 and "026d72" not in listing.output
    assert "declines" in listing.output and "alloc_pd" in listing.output


@pytest.mark.parametrize("route", ROUTES)
def test_arguments_status_and_signals_pass_through(lab, route):
    shell = lab.under(route, "sh", "-c", 'echo "$@" >/dev/stdout; exit 7', "sh", "--via", "-h", "",
                      MRC_LOG="error")
    assert (shell.wait(), shell.output) == (7, "--via -h \n")
    sleeper = lab.under(route, "sh", "-c", "echo up; exec sleep 60")
    sleeper.await_output("up")
    sleeper.popen.terminate()
    assert sleeper.wait() == -signal.SIGTERM


def test_the_provider_leaves_the_hosts_devices_alone(lab):
    before = pathlib.Path("/dev/infiniband/uverbs_mrc0").exists()
    inside = lab.under("provider", "/usr/bin/python3", "-c",
                       "import os; os.openpty(); print(os.getuid(), *os.listdir('/dev'))")
    assert inside.wait() == 0, inside.output
    assert {str(os.getuid()), *os.listdir("/dev")} <= set(inside.output.split())
    assert pathlib.Path("/dev/infiniband/uverbs_mrc0").exists() == before


@pytest.mark.parametrize("arguments,named", [
    ("", "name a program"), ("--via other true", "other"), ("--what true", "--what"),
    ("no-such-program", "no-such-program"), ("--fault loss=2 true", "loss=2"),
    ("--config absent.toml true", "absent.toml")])
def test_wrong_usage(lab, arguments, named):
    run = lab.start(BUILD / "mrc", "run", *arguments.split())
    assert run.wait() == 2 and named in run.output, run.output
