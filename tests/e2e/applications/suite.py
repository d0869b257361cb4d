"""The fixtures of the applications' tests, each of which runs clean and at 0.5% loss."""
import shutil
import subprocess

import pytest
from conftest import BUILD
from jobs import Jobs

CONDA_PACKAGES = ["libfabric=2.6", "nccl=2.32", "openmpi=5.0", "rdma-core=65", "ucx=1.22"]


@pytest.fixture(params=["", "loss=0.5%"], ids=["clean", "lossy"])
def jobs(net, request):
    return Jobs(net, request.param)


@pytest.fixture(scope="session")
def conda():
    """Returns the prefix of conda-forge's builds."""
    prefix = BUILD / "conda-forge"
    if not (prefix / "complete").exists():
        if not shutil.which("micromamba"):
            pytest.skip("conda-forge's builds need micromamba")
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "--override-channels",
                        "-c", "conda-forge", *CONDA_PACKAGES], check=True, timeout=1800)
        (prefix / "complete").touch()
    return prefix
