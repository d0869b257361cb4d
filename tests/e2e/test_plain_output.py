"""What every subcommand of mrc owes its user: plain help, checked writes and harmless text."""
import json
import os
import re
import stat
import tomllib

import pytest
from conftest import BUILD
from live_fabric import SMALL, Switch

HOSTILE = "a\x1b[31m\x9b\x7f\r\n\u202eµ"
ESCAPED = r"a\x1b[31m\xc2\x9b\x7f\x0d\x0a\xe2\x80\xaeµ"
SCENARIO = """[fabric]
planes = 2
radix = 4
hosts = 4
[[workload]]
kind = "flow"
from = 0
to = 2
size = "4K"
"""
VDEV = "net_null0"


def commands_of(lab, *parent):
    """Yields the command and all the subcommands that its help lists, each with its help."""
    text = lab.mrc(*parent, "--help")
    yield parent, text
    for name in re.findall(r"^  (\S+)", text.partition("\nSubcommands:")[2], re.M):
        yield from commands_of(lab, *parent, name)


def test_every_command_has_help_in_plain_words(lab):
    helps = dict(commands_of(lab))
    assert {(), ("plan",), ("ctl", "set-ev")} <= set(helps)
    for command, text in helps.items():
        assert lab.mrc("help", *command) == text
        assert not re.search(r"\b(U?INT|FLOAT|TEXT|ENUM|REQUIRED|Excludes)\b| in \[|:\{", text)
    assert lab.mrc("ctl", "help", "deny") == helps["ctl", "deny"]
    assert re.search(r"--stride N +The step.*; from 1 to 64\n", helps["plan",])
    assert "--format frr|sonic|linux" in helps["plan",]
    assert "no subcommand 'nosuch'; it has decode," in lab.mrc("help", "nosuch", status=2)


@pytest.mark.parametrize("arguments, start", [
    ("init nosuch0", "each port must be a PCI address"),
    (f"init {VDEV} --address 5", "--address must"), (f"init {VDEV} --mtu 5", "--mtu must"),
    (f"init {VDEV} --routing x", "--routing must"), (f"init {VDEV} --vlan 9999", "--vlan must"),
    (f"init {VDEV} {VDEV}", f"'{VDEV}' is listed twice"), ("init" + " x" * 9, "a device has"),
    (f"switch {SMALL} --port p0.h0=nosuch0", "--port: the device of p0.h0 must")])
def test_a_bad_flag_is_blamed_and_not_a_file_made_from_it(lab, arguments, start):
    assert lab.mrc(*arguments.split(), status=2, MRC_CONFIG="new.toml").startswith(f"mrc: {start}")


def redirected(redirection):
    return ("sh", "-c", f'exec "$@" {redirection}', "sh")


@pytest.mark.parametrize("arguments", [
    "--version", "--help", "help plan", f"plan {SMALL} --node 1", f"plan {SMALL} --json",
    f"plan {SMALL} --switch p0.t0.0 --format sonic", f"init {VDEV} -o -", "sim s.toml",
    "sim s.toml --json", "doctor", "ctl show", "ctl deny p1", "stat --prometheus",
    "stat --watch -i 1ms", f"map --simulate {SMALL} -D 300ms", f"switch {SMALL} --hosts 0"])
def test_a_full_disk_is_a_failure(lab, arguments):
    (lab.directory / "s.toml").write_text(SCENARIO)
    output = lab.mrc(*arguments.split(), launcher=redirected(">/dev/full"), status=1)
    assert "mrc: cannot write the output: No space left on device" in output


def test_a_closed_output_is_a_failure(lab):
    output = lab.mrc("switch", SMALL, "--hosts", 0, launcher=redirected(">&-"), status=1)
    assert "cannot write the output" in output


def test_a_perf_tool_notices_a_full_disk(lab):
    tool = lab.start(*redirected(">/dev/full"), BUILD / "mrc_write_bw", "--help")
    assert tool.wait() == 1 and "cannot write the output" in tool.output


@pytest.mark.parametrize("arguments", [
    f"init {VDEV} --force -o h0.toml", f"plan {SMALL} -o .", "stat --prometheus -o h0.toml",
    "sim s.toml --report h0.toml", f"map --simulate {SMALL} -D 300ms --report h0.toml",
    "doctor --report h0.toml"])
def test_a_file_that_cannot_be_written_is_a_failure(lab, arguments):
    (lab.directory / "s.toml").write_text(SCENARIO)
    # If the tool wrongly renames a file over its target, only this link is lost.
    (lab.directory / "h0.toml").symlink_to("/dev/full")
    assert "h0.toml: No space left on device" in lab.mrc(*arguments.split(), status=1)


def test_a_pipe_is_written_and_not_replaced(lab):
    os.mkfifo(pipe := lab.directory / "pipe")
    reader = lab.start("cat", pipe)
    lab.mrc("stat", "--prometheus", "-o", pipe)
    assert stat.S_ISFIFO(pipe.stat().st_mode)
    assert reader.wait(30) == 0 and "mrc_processes" in reader.output


def is_harmless(process):
    return process.log.read_bytes().decode().replace("\n", "").isprintable()


def test_a_scenarios_text_is_escaped(lab):
    quoted = json.dumps(HOSTILE)
    (lab.directory / "s.toml").write_text(f"title = {quoted}\ncontext = {quoted}\n{SCENARIO}")
    assert lab.mrc("sim", "s.toml").count(ESCAPED) == 2
    assert json.loads(lab.mrc("sim", "s.toml", "--json"))["title"] == HOSTILE
    assert all(map(is_harmless, lab.processes))


def test_a_config_that_is_printed_keeps_its_meaning(lab):
    config = lab.mrc("plan", SMALL, "--node", 0, "--port", HOSTILE, "--port", "b")
    assert tomllib.loads(config)["port"][0]["device"] == HOSTILE and is_harmless(lab.processes[-1])


@pytest.mark.parametrize("arguments, status", [
    ("@", 2), ("help @", 2), ("init @", 2), (f"init {VDEV} -o @", 0), ("run @", 2), ("sim @", 2),
    ("decode @", 2), ("plan key.toml", 2), (f"plan {SMALL} --switch @", 2), ("map --merge @", 2),
    ("stat --config key.toml", 2), ("doctor --config key.toml", 2), ("doctor --report @", 0),
    ("doctor --config port.toml", 1), ("ctl deny @", 2)])
def test_a_message_that_quotes_input_is_escaped(lab, arguments, status):
    (lab.directory / "key.toml").write_text(f"{json.dumps(HOSTILE)} = 1\n")
    (lab.directory / "port.toml").write_text(
        f'[device]\naddress = "fd00::dead"\n[[port]]\ndevice = {json.dumps("net_" + HOSTILE)}\n')
    output = lab.mrc(*(word.replace("@", HOSTILE) for word in arguments.split()), status=status)
    assert "[31m" in output and is_harmless(lab.processes[-1]), output


@pytest.mark.parametrize("name, shown", [
    (b"\x9b", r"\x9b"), (b"\xc0\x9b", r"\xc0\x9b"), (b"\xe0\x82\x9b", r"\xe0\x82\x9b"),
    (b"\xed\xa0\x80", r"\xed\xa0\x80"), (b"\xe2\x1b", r"\xe2\x1b"), ("ě😀\\".encode(), "ě😀\\")])
def test_only_sound_utf_8_passes(lab, name, shown):
    assert f"cannot read {shown}: " in lab.mrc("sim", os.fsdecode(name), status=2)


def test_the_librarys_log_is_escaped(lab):
    (state := lab.directory / HOSTILE).mkdir(0o700)
    (state / f"link-{lab.environment['MRC_LINK']}.json").write_text("damaged")
    assert re.search(f"warning: .*{re.escape(ESCAPED)}", lab.mrc("doctor", MRC_STATE_DIR=state))


def test_the_switch_escapes_its_replies(lab):
    assert r"'\x1b[31m' is not" in Switch(lab).command("down \x1b[31m")
