"""Hosts, bridges and routers as network namespaces, inside a user namespace of the test's own."""
import json
import subprocess

import pytest
from conftest import BUILD

ADDRESSES = {4: "192.0.2.{}", 6: "fd00::{}"}


class Network:
    def __init__(self, lab):
        if subprocess.run(["unshare", "-Urnm", "true"]).returncode != 0:
            pytest.skip("this user cannot make a network namespace")
        self.lab = lab
        # Controllers find devices by address in /dev/shm, and other networks use the same ones.
        holder = lab.start("unshare", "-Urnm", "sh", "-ec",
                           "mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; "
                           "echo ready; exec sleep 900")
        holder.await_output("ready")
        self.enter = ["nsenter", "-t", holder.popen.pid, "-U", "-n", "-m", "--preserve-credentials",
                      f"--wd={lab.directory}"]
        self.hosts = []
        self.shell("ip link add control up type bridge")

    def start(self, host, *command, **environment):
        inside = ["nsenter", f"--net=/run/netns/{host}"] if host else []
        return self.lab.start(*self.enter, *inside, *command, **environment)

    def shell(self, script, host=None):
        process = self.start(host, "sh", "-ec", script)
        assert process.wait(60) == 0, f"{script}\n{process.output}"
        return process.output

    def add_hosts(self, *names):
        """Each also gets 10.255.0.N, on a network apart for the tools' TCP."""
        for name in names:
            self.hosts.append(name)
            self.shell(f"""ip netns add {name}
                ip link add to-{name} up master control type veth peer control netns {name}
                ip -n {name} address add 10.255.0.{len(self.hosts)}/24 dev control
                ip -n {name} link set control up; ip -n {name} link set lo up""")

    def cable(self, host, port, other, other_port, mtu=9000):
        self.shell(f"""ip -n {host} link add {port} mtu {mtu} type veth \
                peer {other_port} mtu {mtu} netns {other}
            ip -n {host} link set {port} up; ip -n {other} link set {other_port} up""")

    def plug_into_bridge(self, switch, hosts, mtu=9000, planes=2):
        """All their planes, into the same one."""
        self.shell("ip link add bridge up type bridge", switch)
        for host in hosts:
            for plane in range(planes):
                self.cable(host, f"p{plane}", switch, f"{host}{plane}", mtu)
                self.shell(f"ip link set {host}{plane} master bridge", switch)

    def configure(self, host, address, ports=("", ""), device=""):
        (self.lab.directory / f"{host}.toml").write_text(
            f'[device]\naddress = "{address}"\n{device}\n'
            + "".join(f'[[port]]\ndevice = "p{plane}"\n{keys}\n'
                      for plane, keys in enumerate(ports)))

    def tool(self, host, name, *flags):
        return self.start(host, BUILD / name, *flags, "--config", f"{host}.toml")

    def start_transfer(self, flags):
        """From b to a, which must be the first host."""
        flags = ["--data_validation", *flags.split()]
        return (self.tool("a", "mrc_write_bw", *flags),
                self.tool("b", "mrc_write_bw", *flags, "--out_json", "10.255.0.1"))

    def finish(self, ends):
        """Returns the totals of a transfer that must succeed."""
        assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
        report = json.loads((self.lab.directory / "perftest_out.json").read_text())
        assert report["mrc"]["bytes_verified"] > 0
        return {**report["mrc"], "mtu": report["test_info"]["Mtu"]}

    def transfer(self, flags="-n 100"):
        return self.finish(self.start_transfer(flags))


def join(net, topology, family=6, mtu=9000, port="", device=""):
    """Gives hosts a and b two planes, "back to back" or through a "bridge" or a "router"."""
    if topology == "back to back":
        for plane in (0, 1):
            net.cable("a", f"p{plane}", "b", f"p{plane}", mtu)
    else:
        net.add_hosts("middle")
    if topology == "bridge":
        net.plug_into_bridge("middle", "ab", mtu)
    for number, host in enumerate("ab", 1):
        address = ADDRESSES[family].format(number)
        ports = [port, port]
        if topology == "router":
            ports = [route(net, host, f"{number}{plane}", plane, address, family, mtu)
                     for plane in (0, 1)]
        net.configure(host, address, ports, device)


def route(net, host, subnet, plane, address, family, mtu):
    """Cables a port to the router, which keeps each plane's routes apart. Returns its keys."""
    own, gateway, length = ((f"10.{subnet}.0.1", f"10.{subnet}.0.254", 24) if family == 4 else
                            (f"fd{subnet}::1", f"fd{subnet}::ff", 64))
    net.cable(host, f"p{plane}", "middle", f"{host}{plane}", mtu)
    net.shell(f"""cd /proc/sys/net; echo 1 >ipv4/ip_forward; echo 1 >ipv6/conf/all/forwarding
        echo 0 >ipv4/conf/all/rp_filter; echo 0 >ipv4/conf/{host}{plane}/rp_filter
        ip address add {gateway}/{length} dev {host}{plane} {'nodad' if family == 6 else ''}
        ip address add fe80::ff/64 dev {host}{plane} nodad
        ip route add {address} via {own} metric {plane + 1}""", "middle")
    return f'address = "{own}/{length}"\nnext_hop = "{gateway}"'
