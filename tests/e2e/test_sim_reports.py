"""What mrc sim reports of runs that fail, start late or lose packets."""
import pytest
from test_roce import sim  # noqa: F401

TWO_FAIL = """fabric = {radix = 16, hosts = 64}
    workload = [{kind = "permutation", shift = 8, size = "1M"}]
    fault = [{target = "p0.h3", kind = "silent", at = "20us"}]"""


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_two_of_64_flows_fail(sim, tmp_path, transport):  # noqa: F811
    page = tmp_path / "page.html"
    output = sim(TWO_FAIL, "--transport", transport, "--report", page, status=1)
    for text in (output, page.read_text()):
        assert "62 of 64 flows" in text and "2 QPs failed" in text
        assert "from host 3 to host 11 failed" in text and "from host 59 to host 3 failed" in text
    assert "97% of the flows complete" in page.read_text()
    result = sim(TWO_FAIL, "--transport", transport, "--json", status=1)
    assert len(result["gbps"]) * result["sample_us"] <= result["data_until_us"] < 1000
    assert result["duration_us"] > 200_000 and max(link["load"] for link in result["links"]) > 0.5


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_a_ring_ends_with_its_first_failure(sim, transport):  # noqa: F811
    text = TWO_FAIL.replace('"permutation", shift = 8', '"ring-all-reduce"')
    assert "1 QP failed" in sim(text, "--transport", transport, status=1)


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_a_late_workload_runs_or_is_refused(sim, transport):  # noqa: F811
    text = """fabric = {radix = 4}
        workload = [{kind = "flow", from = 0, to = 1, size = "4M", start = "100s"}]"""
    output = sim(text, "--transport", transport)
    assert "1 of 1 flows" in output and float(output.split("Goodput")[1].split()[0]) > 90
    assert "raise 'duration'" in sim('duration = "1s"\n' + text, "--transport", transport, status=2)
