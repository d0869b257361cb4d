"""rdma-core's own tests, which python3-pyverbs ships."""
import gzip
import pathlib
import re

import pytest

SHIPPED = pathlib.Path("/usr/share/doc/rdma-core/tests")
MODULES = "addr atomic cq cq_events cqex device fork mr pd qp qpex relaxed_ordering".split()
MUST_PASS = """
    dev_list open_dev phys_port_cnt_ex query_device query_device_ex query_gid query_gid_ex
    query_gid_table query_gid_table_bad_flow query_pkey query_port query_port_bad_flow alloc_pd
    dealloc_pd destroy_pd_twice multiple_pd_creation reg_mr_bad_flags is_fork_initialized create_cq
    create_cq_bad_flow create_cq_ex create_rc_qp_no_attr
    create_rc_qp_with_attr create_rc_qp_ex_no_attr create_rc_qp_ex_with_attr query_rc_qp
    qp_ex_rc_rdma_write qp_ex_rc_rdma_write_imm qp_ex_rc_rdma_write_zero_length""".split()

# Only the preload shows the device's files, which a test of rdma-core 56 reads with cat.
NO_FILES = "'cat', '/sys/class/infiniband/mrc0/"
LACKS = {"preload": [], "standin": [NO_FILES],
         "provider": [NO_FILES, "Failed to create a completion channel"]}


@pytest.mark.parametrize("route", LACKS)
def test_rdma_cores_tests_pass_or_skip(lab, route):
    if not SHIPPED.is_dir():
        pytest.skip("this system leaves out /usr/share/doc")
    tests = lab.directory / "tests"
    tests.mkdir()
    for path in SHIPPED.glob("*.py*"):
        name = path.name.removesuffix(".gz")
        if not name.startswith("test_") or name[5:-3] in MODULES:
            content = path.read_bytes()
            (tests / name).write_bytes(content if name == path.name else gzip.decompress(content))
    # The tests of rdma-core 56 ask the kernel for its RDMA links, which fails if it has no RDMA.
    (tests / "rdma").write_text("#!/bin/sh\necho '[]'\n")
    (tests / "rdma").chmod(0o755)
    run = lab.under(route, "/usr/bin/python3", tests / "run_tests.py", "--dev", "mrc0", "-v",
                    MRC_LOG="off", PATH=f"{tests}:{lab.environment['PATH']}")
    assert run.wait() in (0, 1), run.output

    outcomes = re.findall(r"^test_(\w+) \(.*?(?:\.\.\. |^)(ok|skipped|ERROR|FAIL)\b",
                          run.output.split("=" * 70)[0], re.M | re.S)
    passed = [name for name, outcome in outcomes if outcome == "ok"]
    # The provider has no completion channels. rdma-core's test of them overlooks that failure, so
    # its "ok" proves nothing on that route.
    if route == "provider":
        passed = [name for name in passed if name != "create_cq_with_comp_channel"]
    else:
        assert "create_cq_with_comp_channel" in passed, run.output
    assert set(MUST_PASS) - set(passed) == set(), run.output
    assert len(passed) >= 65, run.output
    for report in run.output.split("=" * 70)[1:]:
        assert any(lack in report for lack in LACKS[route]), report
    print(f"{route}: {len(passed)} of {len(outcomes)} passed")
