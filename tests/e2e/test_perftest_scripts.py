"""With --plain the tools can stand in for perftest's, which is run on mrc0 as the judge."""
import json
import re
import shlex
import subprocess

import pytest
from conftest import BUILD

# These are the lines and keys that some releases of perftest lack.
NEWER_TEXT = (r"\t\tLock-free.*|\t\tUsing Enhanced.*|\t\tUsing DDP.*|^ CQE Poll Batch.*\n"
              r"|^ Use ROCm.*\n|^ WARNING.*\n")
NEWER_KEYS = {"Use_ROCm_memory", "Use_MUSA_memory", "WARNING1", "WARNING2"}


def shape_of(text):
    """Keeps the words and the tabs, and leaves out the values and the padding."""
    text = re.sub(NEWER_TEXT, "", text, flags=re.M).replace("MB/sec", "MiB/sec")
    text = re.sub(r"\b(0x[0-9a-f]+|\d+(\.\d+)?(e[-+]\d+)?)\b", "N", text)
    text = re.sub(r"\b(ON|OFF)\b", "ON or OFF", text)
    # perftest leaves out the three slowest samples.
    text = re.sub(r"(^N, N\n)+", "samples\n", text, flags=re.M)
    return [re.sub(r" +(?=[ \t]|$)", "", line) for line in text.splitlines()]


def keys_of(text):
    """The JSON of older releases has no quotes."""
    keys = re.findall(r'^"?([\w. ]+?)"? ?:', text, re.M)
    return [key for key in keys if key not in NEWER_KEYS]


def run_pair(lab, name, command):
    """Returns the stdout of each end, the client's stderr and the client's JSON."""
    def start(end, *more):
        return lab.start("sh", "-c", f'exec "$@" 2>{name}-{end}.err', "-", *command, "-F", "-p",
                         lab.port, *more)
    server = start("server")
    lab.await_listener(server)
    client = start("client", "--out_json", "127.0.0.1")
    status = [client.wait(), server.wait()]
    errors = (lab.directory / f"{name}-client.err").read_text()
    assert status == [0, 0], client.output + errors
    return server.output, client.output, errors, (lab.directory / "perftest_out.json").read_text()


@pytest.mark.parametrize("tool, flags", [
    ("bw", "-n 200"), ("bw", "-s 64 -q 3 -l 2 -Q 2 -b --report-both"), ("bw", "-a -n 5"),
    ("bw", "-n 200 --output bandwidth"), ("lat", "-n 20"), ("lat", "-n 20 -H")])
def test_the_output_has_the_shape_of_perftests(lab, tool, flags):
    theirs = run_pair(lab, "theirs", [BUILD / "mrc", "run", f"ib_write_{tool}", "-d", "mrc0",
                                      *flags.split()])
    ours = run_pair(lab, "ours", [BUILD / f"mrc_write_{tool}", "--plain", *flags.split()])
    # Only our client times the round trips, so our server has no samples to list.
    for end in [1] if "-H" in flags else [0, 1]:
        assert shape_of(ours[end]) == shape_of(theirs[end])
    assert keys_of(ours[3]) == keys_of(theirs[3])
    assert list(json.loads(ours[3])) == ["test_info", "results"]


def test_what_scripts_search_for_is_found_once(lab):
    lab.environment["MRC_PLAIN"] = "1"
    _, output, errors, text = run_pair(
        lab, "ours", [BUILD / "mrc_write_bw", "-D", "0.2", "--progress", "10ms", "--cpu_util"])
    row = output.splitlines()[-2].split()
    results = json.loads(text)["results"]
    assert [float(value) for value in row] == list(results.values()) and row[0] == "65536"
    assert text.count("BW_average") == 1 and "error" not in (output + errors).lower()
    assert "Plane shares" in errors and "resent" in errors and "lane" not in output


def flags_in_help(tool):
    text = subprocess.run([f"ib_write_{tool}", "--help"], capture_output=True, text=True,
                          timeout=60).stdout
    found = re.findall(r"^\s+(?:(-\w), )?(--[\w-]+)", text, re.M)
    return sorted({name for pair in found for name in pair if name} - {"-h", "-V", "--help",
                                                                       "--version"})


@pytest.mark.parametrize("tool", ["bw", "lat"])
def test_each_flag_of_perftest_is_taken_or_refused_by_name(lab, tool):
    flags = sorted({*flags_in_help("bw"), *flags_in_help("lat")})
    assert len(flags) > 80
    for flag in flags:
        # The word after the flag is its value or the host. A flag that is taken gets as far as the
        # device, which does not exist.
        word = "127.0.0.1" if "source_ip" in flag else "1"
        command = [BUILD / f"mrc_write_{tool}", flag, word, "-d", "none", "-p", str(lab.port),
                   "--bind_source_ip", "127.0.0.1"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60,
                                env=lab.environment, cwd=lab.directory)
        taken = "no MRC device 'none'" in result.stderr
        named = re.search(rf"(?<![\w-]){flag}(?![\w-])", result.stderr)
        # A value that does not suit is refused under the flag's long name.
        unsuitable = len(flag) == 2 and re.search(r": --[\w-]+(:| needs)", result.stderr)
        assert result.returncode == 2 and (taken or named or unsuitable), shlex.join(command[1:])
        assert "not expected" not in result.stderr, result.stderr


@pytest.mark.parametrize("tool, flags, reason", [
    ("bw", "-c UC", "-c,--connection must be RC, not 'UC': MRC's QPs are reliable"),
    ("bw", "-W a,b host", "-W,--report-counters is not supported: the device has no counters"),
    ("bw", "--use_cuda=0", "--use_cuda is not supported: the buffers are"),
    ("bw", "--rate_limit_type=HW", "--rate_limit_type must be SW, not 'HW': the rate limiter"),
    ("lat", "-q 2", "-q,--qp must be 1, not '2': latency is measured on one QP"),
    ("lat", "-b", "-b,--bidirectional is not supported: only mrc_write_bw takes it")])
def test_a_refusal_gives_its_reason(lab, tool, flags, reason):
    process = lab.tool(tool, flags)
    assert process.wait() == 2 and reason in process.output


@pytest.mark.parametrize("flags", ["--rate_limit=100 --rate_units=p", "--latency_gap=10000"])
def test_a_latency_test_can_be_paced(lab, flags):
    report = lab.run("lat", f"-n 21 {flags} --tclass=0x60 --disable_pcie_relaxed")[0]
    assert report["results"]["tps_average"] <= 21 / 0.2
    assert report["test_info"]["PCIe_relax_order"] == "OFF"
