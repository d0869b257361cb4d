"""The configs that `mrc plan` writes agree with each other, and with what the switches demand.

No SONiC runs here. Each SONiC test states a rule from SONiC's source, and holds the output to it.
"""
import ipaddress
import itertools
import json
import re
import tomllib

import pytest
from conftest import ROOT
from live_fabric import SMALL, Switch

SHAPES = {
    "two-tier": "planes = 2\nradix = 6\nhosts = 14",
    "three-tier": 'kind = "three-tier"\nplanes = 2\nradix = 4',
    "rail-optimized": 'kind = "rail-optimized"\nradix = 4\nrails = 2',
    "rail-only": 'kind = "rail-only"\nradix = 4\nrails = 2\nhosts = 8'}
HOST_PORTS = ("--port", "nic0", "--port", "nic1")
# The defaults in docs/configuration.md.
DSCP_CONTROL, DSCP_TRIMMED, DSCP_TRIMMED_LAST_HOP = "48", "47", "49"


def write_fabric(lab, text):
    (lab.directory / "fabric.toml").write_text(f"[fabric]\n{text}\n")
    return "fabric.toml"


def plan_sonic(lab, text, *flags):
    """Returns the switches' tables and the hosts' configs, each by name."""
    lab.mrc("plan", write_fabric(lab, text), "-o", "out", "--format", "sonic", *flags)
    out = lab.directory / "out"
    switches = {path.stem: json.loads(path.read_text()) for path in out.glob("*.json")}
    hosts = {path.stem: tomllib.loads(path.read_text()) for path in out.glob("*.toml")}
    assert switches and hosts and all(tables["PORT"] for tables in switches.values())
    return switches, hosts


def addresses_of(tables):
    pairs = (key.split("|") for key in tables["INTERFACE"] if "|" in key)
    return {port: ipaddress.ip_interface(address) for port, address in pairs}


def queue_of(tables, port, dscp):
    maps = tables["PORT_QOS_MAP"][port]
    traffic_class = tables["DSCP_TO_TC_MAP"][maps["dscp_to_tc_map"]][dscp]
    return tables["TC_TO_QUEUE_MAP"][maps["tc_to_queue_map"]][traffic_class]


def faces_host(tables, port):
    return ".h" in tables["PORT"][port]["description"]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_sonic_link_has_its_own_subnet(lab, shape):
    """orchagent installs no overlapping prefix, and neighsyncd ignores link-local neighbours."""
    switches, hosts = plan_sonic(lab, SHAPES[shape])
    ends = []  # Each is a node, its address on a link, and its next hop there.
    for name, tables in switches.items():
        addresses = addresses_of(tables)
        assert sorted(route["ifname"] for route in tables["STATIC_ROUTE"].values()) == sorted(
            addresses)
        for one, other in itertools.combinations(addresses.values(), 2):
            assert not one.network.overlaps(other.network)
        ends += [(name, addresses[route["ifname"]], route["nexthop"])
                 for route in tables["STATIC_ROUTE"].values()]
    for name, config in hosts.items():
        ends += [(f"p{plane}.{name}", ipaddress.ip_interface(port["address"]), port["next_hop"])
                 for plane, port in enumerate(config["port"])]

    owners = {str(address.ip): name for name, address, _ in ends}
    next_hops = {str(address.ip): next_hop for _, address, next_hop in ends}
    links = json.loads(lab.mrc("plan", "fabric.toml", "--json"))["links"]
    assert len(owners) == len(ends) == 2 * links
    for _, address, next_hop in ends:
        assert not address.is_link_local and ipaddress.ip_address(next_hop) in address.network
        assert next_hop != str(address.ip) and next_hops[next_hop] == str(address.ip)
    for tables in switches.values():
        for key, route in tables["STATIC_ROUTE"].items():
            neighbour = owners[route["nexthop"]]
            assert neighbour == tables["PORT"][route["ifname"]]["description"]
            if neighbour in switches:
                sids = [sid.split("|")[1] for sid in switches[neighbour]["SRV6_MY_SIDS"]]
                assert key.split("|")[1] in sids


def test_a_host_beyond_16_bits_has_its_own_subnet(lab):
    fabric = ROOT / "config/fabrics/eight-plane.toml"
    ports = [tomllib.loads(lab.mrc("plan", fabric, "--node", host, "--format", "sonic"))["port"]
             for host in (1, 65537)]
    assert len({port["address"] for port in ports[0] + ports[1]}) == 16


@pytest.mark.parametrize("shape", SHAPES)
def test_sonic_tables_refer_only_to_what_exists(lab, shape):
    """orchagent retries an entry for ever while something that it names is missing."""
    targets = {"scheduler": "SCHEDULER", "wred_profile": "WRED_PROFILE", "ifname": "PORT",
               "profile": "BUFFER_PROFILE", "dscp_to_tc_map": "DSCP_TO_TC_MAP",
               "tc_to_queue_map": "TC_TO_QUEUE_MAP", "tc_to_dscp_map": "TC_TO_DSCP_MAP"}
    for tables in plan_sonic(lab, SHAPES[shape])[0].values():
        for table in tables.values():
            for field, value in (pair for entry in table.values() for pair in entry.items()):
                assert isinstance(value, str)
                assert field not in targets or value in tables[targets[field]]
        for table in ("INTERFACE", "PORT_QOS_MAP", "QUEUE", "BUFFER_QUEUE"):
            assert {key.split("|")[0] for key in tables[table]} == set(tables["PORT"])
        for port, entry in tables["PORT"].items():
            assert port in tables["INTERFACE"]
            assert entry["admin_status"] == "up" and 4400 <= int(entry["mtu"]) <= 9216
        for key in tables["SRV6_MY_SIDS"]:
            name, sid = key.split("|")
            locator = tables["SRV6_MY_LOCATORS"][name]
            assert sid == f"{locator['prefix']}/{32 + 16 + int(locator['func_len'])}"


def test_sonic_trims_data_into_the_queue_that_goes_first(lab):
    """Only a queue whose buffer profile says so trims."""
    switches, hosts = plan_sonic(lab, SHAPES["three-tier"], "--buffer-pool", "shared")
    assert {config["device"]["trimming"] for config in hosts.values()} == {True}
    for tables in switches.values():
        trimming = tables["SWITCH_TRIMMING"]["GLOBAL"]
        for port in tables["PORT"]:
            queues = {str(dscp): queue_of(tables, port, str(dscp)) for dscp in range(64)}
            first = {queues.pop(dscp)
                     for dscp in (DSCP_CONTROL, DSCP_TRIMMED, DSCP_TRIMMED_LAST_HOP)}
            (data,) = set(queues.values())
            assert first == {trimming["queue_index"]} != {data}
            scheduler = tables["QUEUE"][f"{port}|{trimming['queue_index']}"]["scheduler"]
            assert tables["SCHEDULER"][scheduler]["type"] == "STRICT"
            profile = tables["BUFFER_PROFILE"][tables["BUFFER_QUEUE"][f"{port}|{data}"]["profile"]]
            assert (profile["packet_discard_action"], profile["pool"]) == ("trim", "shared")

            dscp = trimming["dscp_value"]
            if dscp == "from-tc":
                maps = tables["PORT_QOS_MAP"][port]
                dscp = tables["TC_TO_DSCP_MAP"][maps["tc_to_dscp_map"]][trimming["tc_value"]]
                assert trimming["tc_value"] not in tables["DSCP_TO_TC_MAP"][
                    maps["dscp_to_tc_map"]].values()
            assert dscp == (DSCP_TRIMMED_LAST_HOP if faces_host(tables, port) else DSCP_TRIMMED)


@pytest.mark.parametrize("last_hop_ecn", [False, True])
def test_sonic_follows_the_switch_section(lab, last_hop_ecn):
    switches, hosts = plan_sonic(
        lab, f"{SHAPES['two-tier']}\n[switch]\ntrimming = false\necn_from = 10\necn_to = 30\n"
        f"last_hop_ecn = {str(last_hop_ecn).lower()}")
    assert {config["device"]["trimming"] for config in hosts.values()} == {False}
    for tables in switches.values():
        assert "SWITCH_TRIMMING" not in tables and "BUFFER_PROFILE" not in tables
        for port in tables["PORT"]:
            name = tables["QUEUE"][f"{port}|{queue_of(tables, port, '0')}"].get("wred_profile")
            assert bool(name) == (last_hop_ecn or not faces_host(tables, port))
            if name:
                profile = tables["WRED_PROFILE"][name]
                frames = [int(profile[f"green_{end}_threshold"]) // 4200 for end in ("min", "max")]
                assert (profile["ecn"], frames) == ("ecn_all", [10, 30])


@pytest.mark.parametrize("fabric, flags, second_port", [
    ("radix = 32", "--format sonic", "Ethernet4"),
    ('radix = 64\nspeed = "800G"', "--format sonic", "Ethernet8"),
    ("radix = 512", "--format sonic", "Ethernet1"),
    ("radix = 32", "--format sonic --stride 2", "Ethernet2"),
    ("radix = 32", "--format sonic --interface Eth1/{}", "Eth1/1"),
    ("radix = 32", "--format frr", "Ethernet1"),
    ("radix = 32", "--format frr --interface swp", "swp1"),
    ("radix = 32", "--format linux", "eth1"),
    ("radix = 32", "--format linux --interface sw{}s0 --stride 4", "sw4s0")])
def test_port_names(lab, fabric, flags, second_port):
    config = lab.mrc("plan", write_fabric(lab, fabric), "--switch", "p0.t1.0", *flags.split())
    assert re.findall(r'(?:"ifname": "|^interface |via \S+ dev )([^"\n]+)', config,
                      re.M)[1] == second_port


@pytest.mark.parametrize("switch_format", ["frr", "sonic", "linux"])
@pytest.mark.parametrize("flag, value, remedy", [
    *(("--interface", pattern, "as in 'swp{}'") for pattern in (
        "eth{}; true", "$(true){}", "eth{}\nexit", "eth {}", "a|{}", "a,{}", "-{}", "{}", "e{}s{}",
        "\u00e9th{}")),
    ("--interface", "fifteen-letters{}", "shorten"), ("--interface", "sr{}", "other names"),
    ("--stride", "0", "64"), ("--stride", "-4", "64"),
    ("--buffer-pool", "a|b", "BUFFER_POOL")])
def test_a_wrong_flag_is_refused_before_a_file_is_written(lab, switch_format, flag, value, remedy):
    message = lab.mrc("plan", SMALL, "-o", "out", "--format", switch_format, f"{flag}={value}",
                      status=2)
    assert flag in message and remedy in message
    assert not (lab.directory / "out").exists()


@pytest.mark.parametrize("flags, trimming", [
    ((), True), (HOST_PORTS, False), (("--format", "frr"), False), (("--format", "linux"), False),
    (("--format", "sonic", *HOST_PORTS), True)])
def test_hosts_expect_trimming_only_from_switches_that_trim(lab, flags, trimming):
    config = tomllib.loads(lab.mrc("plan", SMALL, "--node", 0, *flags))
    assert config["device"]["trimming"] == trimming


def test_link_local_next_hops_stay(lab):
    """Hosts and switches that an earlier release configured rely on these addresses."""
    ports = tomllib.loads(lab.mrc("plan", SMALL, "--node", 0, *HOST_PORTS))["port"]
    assert [(port["address"], port["next_hop"]) for port in ports] == [
        ("fe80::2/64", "fe80::1")] * 2
    switch = ("plan", SMALL, "--switch", "p0.t0.0", "--format")
    assert "address replace fe80::1/64 dev eth0" in lab.mrc(*switch, "linux")
    assert "description p0.h0\n ipv6 address fe80::1/64" in lab.mrc(*switch, "frr")


def test_mrc_switch_serves_hosts_that_were_planned_for_sonic(lab):
    Switch(lab)
    config = lab.mrc("plan", SMALL, "--node", 2, "--format", "sonic")
    assert "fe80::" not in config
    (lab.directory / "h2.toml").write_text(config)
    report, _ = lab.run("bw", "-n 100 --data_validation", "--config h0.toml", "--config h2.toml")
    assert report["mrc"]["bytes_verified"] > 0
