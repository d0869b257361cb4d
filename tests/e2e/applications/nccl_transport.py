"""Drives NCCL's own InfiniBand transport, which needs no GPU, and checks what arrives.

The transport has the interface of a network plug-in of version 12, but libnccl does not export it.
usage: nccl_transport.py LIBNCCL send|receive HANDLE_FILE SEED
"""
import ctypes
import pathlib
import random
import subprocess
import sys
import time
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

MESSAGES, LARGEST, HOST_MEMORY = 500, 1 << 20, 1
SLOTS = {"init": 1, "devices": 2, "listen": 4, "connect": 5, "accept": 6, "regMr": 7, "isend": 10,
         "irecv": 11, "test": 13}
path, role, handle_file, seed = sys.argv[1:]
handle_file = pathlib.Path(handle_file)

symbols = subprocess.check_output(["nm", "--defined-only", path], text=True).splitlines()
offsets = {line.split()[-1]: int(line.split()[0], 16) for line in symbols}
library = ctypes.CDLL(path)
base = ctypes.cast(library.ncclGetVersion, c_void_p).value - offsets["ncclGetVersion"]
table = (c_void_p * 20).from_address(base + offsets["ncclNetIb"])
assert ctypes.CFUNCTYPE(c_int)(base + offsets["_Z11ncclInitEnvv"])() == 0


def call(name, *arguments):
    result = ctypes.CFUNCTYPE(c_int)(table[SLOTS[name]])(*arguments)
    assert result == 0, f"{name} returned {result}"


def until_set(variable, step):
    deadline = time.monotonic() + 60
    while not variable:
        assert time.monotonic() < deadline
        step()
    return variable


context, listener, connection, region, offload = (c_void_p() for _ in range(5))
count = c_int()
call("init", byref(context), c_uint64(1), byref(c_int(-1)), None, None)
call("devices", byref(count))
assert count.value == 1
handle = ctypes.create_string_buffer(128)
if role == "receive":
    call("listen", context, 0, handle, byref(listener))
    handle_file.write_bytes(handle.raw)
    print("listening", flush=True)
    until_set(connection, lambda: call("accept", listener, byref(connection), byref(offload)))
else:
    handle.raw = handle_file.read_bytes()
    until_set(connection,
              lambda: call("connect", context, 0, handle, byref(connection), byref(offload)))

buffer = ctypes.create_string_buffer(LARGEST)
call("regMr", connection, buffer, c_size_t(LARGEST), HOST_MEMORY, byref(region))
generator = random.Random(seed)
for number in range(MESSAGES):
    data = generator.randbytes(int(8 * (LARGEST / 8) ** generator.random()))
    request, done, size = c_void_p(), c_int(), c_int()
    if role == "send":
        ctypes.memmove(buffer, data, len(data))
        until_set(request, lambda: call("isend", connection, buffer, c_size_t(len(data)), 0, region,
                                        None, byref(request)))
    else:
        until_set(request, lambda: call(
            "irecv", connection, 1, byref(ctypes.cast(buffer, c_void_p)), byref(c_size_t(LARGEST)),
            byref(c_int(0)), byref(region), byref(c_void_p()), byref(request)))
    until_set(done, lambda: call("test", request, byref(done), byref(size)))
    assert ctypes.string_at(buffer, size.value) == data, f"message {number} is wrong"
print(f"{MESSAGES} messages are right", flush=True)
# The peer may still need an ACK.
sys.stdin.readline()
