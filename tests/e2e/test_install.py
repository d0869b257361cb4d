"""The installed product, away from the build tree."""
import os
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest
from conftest import BUILD, FULL, ROOT


def install_from_build(directory):
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", directory],
                   check=True, capture_output=True, umask=0o022)


def unpack_debian_package(directory):
    if not FULL:
        pytest.skip("builds everything again; part of --full")
    package = subprocess.check_output([ROOT / "scripts/package"], text=True).splitlines()[-1]
    subprocess.run(["dpkg-deb", "-x", package, directory], check=True)


@pytest.fixture(scope="module", params=[install_from_build, unpack_debian_package])
def prefix(request):
    with tempfile.TemporaryDirectory() as directory:
        request.param(directory)
        os.chmod(directory, 0o755)
        yield next(pathlib.Path(directory).rglob("bin")).parent


def become_an_ordinary_user(lab, prefix):
    lab.programs = prefix / "bin"
    if os.geteuid() == 0:
        lab.prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        lab.directory.chmod(0o777)


@pytest.mark.parametrize("route", ["preload", "standin", "provider"])
def test_verbs_programs_run_for_an_ordinary_user(lab, prefix, route):
    become_an_ordinary_user(lab, prefix)
    if route == "provider" and lab.start("unshare", "-Um", "true").wait() != 0:
        pytest.skip("an ordinary user cannot make a namespace here")
    assert len(lab.perftest(route, "write_bw", "-n 100")) == 1


def test_a_prefix_with_a_space_in_it(lab, prefix):
    lab.programs = shutil.copytree(prefix, lab.directory / "my tools", symlinks=True) / "bin"
    assert len(lab.perftest("preload", "write_bw", "-n 100")) == 1


def test_each_tool_has_a_manual_page(prefix):
    pages = {page.name.split(".")[0] for page in prefix.glob("share/man/man1/*")}
    assert pages == {tool.name for tool in prefix.glob("bin/*")}


def test_the_servers_unit_starts_the_installed_tool(prefix):
    (unit,) = prefix.parent.rglob("systemd/system/mrc-serve.service")
    assert re.search(r"^ExecStart=/\S*bin/mrc serve", unit.read_text(), re.M)


def test_the_tools_run_for_an_ordinary_user(lab, prefix):
    become_an_ordinary_user(lab, prefix)
    assert lab.run("bw", "-n 100 --data_validation")[0]["mrc"]["bytes_verified"] == 6553600


def test_the_example_in_the_docs_builds_with_pkg_config_and_runs(lab, prefix):
    source = lab.directory / "example.c"
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1])
    library = next(prefix.rglob("lib_mrc.so")).resolve().parent
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", f"--define-variable=prefix={prefix}", "mrc"],
        env={**os.environ, "PKG_CONFIG_PATH": library / "pkgconfig"}, text=True).split()
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", source, "-o", source.with_suffix(""),
                    *flags], check=True)
    example = lab.start(source.with_suffix(""), LD_LIBRARY_PATH=str(library))
    assert (example.wait(), example.output) == (0, "hello, planes\n")


def test_the_library_exports_the_two_apis_and_does_not_link_dpdk():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "libmrc.so"],
                                      text=True)
    names = [line.split()[-1] for line in symbols.splitlines() if " A " not in line]
    assert "mrc_post_send@@MRC_1.0" in names
    assert [name for name in names if not re.match("mrc_|_?ibv_", name)] == []
    assert "librte" not in subprocess.check_output(["ldd", BUILD / "libmrc.so"], text=True)
