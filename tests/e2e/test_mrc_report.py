"""The page of mrc report shows what its files hold, and nothing in a file becomes markup."""
import html.parser
import json
import re

import pytest


class Page(html.parser.HTMLParser):
    def __init__(self, lab, *files):
        super().__init__()
        self.tags, self.text = [], ""
        lab.mrc("report", *files, "-o", "page.html")
        self.source = (lab.directory / "page.html").read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]

    def dots(self, name):
        """Returns the value at each message size, from the tooltips of that file's line."""
        found = re.findall(rf"^{re.escape(name)}: (\S+) at (\d+)$", self.text, re.M)
        return {int(size): float(value) for value, size in found}


def save(lab, name, content):
    (lab.directory / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def test_several_runs_are_overlaid_in_one_unit(lab):
    before = lab.run("bw", "-a -n 3")[0]
    after = lab.run("bw", "-a -n 3 --report_gbits --fault loss=2%")[0]
    latency = lab.run("lat", "-n 20")[0]
    page = Page(lab, save(lab, "before.json", before), save(lab, "after.json", after),
                save(lab, "latency.json", latency))
    for name, report, unit in ("before.json", before, 2 ** 20 * 8e-9), ("after.json", after, 1):
        assert page.dots(name) == pytest.approx(
            {row["MsgSize"]: row["BW_average"] * unit for row in report["sweep"]}, rel=1e-3)
    assert page.dots("latency.json") == pytest.approx({2: latency["results"]["t_typical"]}, 1e-3)
    assert len(page.all("polygon")) == 2 * 4
    assert "Goodput over time" in page.text and "Resends over time" in page.text
    assert not re.search(r"\b(src|href|nan|inf)\b|url\(", page.source)


@pytest.mark.parametrize("flags, unit", [("", 2 ** 20 * 8e-9), ("--report_gbits", 1)])
def test_perftests_own_file_is_read_in_its_unit(lab, flags, unit):
    row = lab.perftest("preload", "write_bw", f"-n 200 --out_json {flags}")[0].split()
    assert Page(lab, "perftest_out.json").dots("perftest_out.json") == pytest.approx(
        {65536: float(row[3]) * unit}, rel=1e-3)


def mesh(ranks, text="Plane 1 of rank 2 is dead."):
    return {"pattern": text, "ranks": ranks, "findings": [{"rank": 2, "plane": 1, "text": text}],
            "pairs": [{"from": rank, "to": (rank + 1) % ranks, "gbps": 10 + rank}
                      for rank in range(ranks)],
            "hosts": [{"rank": rank, "name": text, "gbps": 10, "planes": [
                {"state": "ok", "gbps": 10}, {"state": text if rank == 2 else "ok", "gbps": 0}]}
                for rank in range(ranks)]}


@pytest.mark.parametrize("ranks", [4, 300])
def test_a_mesh_has_its_findings_on_top_and_its_fault_in_the_heat_map(lab, ranks):
    page = Page(lab, save(lab, "mesh.json", mesh(ranks)))
    assert [tag for tag, _ in page.tags if tag in ("ul", "table")][:2] == ["ul", "table"]
    cells = [cell.get("class") for cell in page.all("td") if "style" in cell]
    assert cells[:2 * ranks] == [None] * 5 + ["flagged"] + [None] * (2 * ranks - 6)
    assert len(cells) + len(page.all("i")) == 3 * ranks


def test_text_from_the_files_stays_text(lab):
    text = "</title></svg><script>alert(\"x\")</script><img src='y'>&amp;"
    report = lab.run("bw", "-n 10")[0]
    report["test_info"]["test"] = text
    page = Page(lab, save(lab, "<img>.json", report), save(lab, "mesh.json", mesh(4, text)),
                "--title", text)
    assert not page.all("script") and not page.all("img")
    assert page.text.count(text) >= 8 and page.dots("<img>.json")


GOOD = {"test_info": {"test": "T"}, "results": {"MsgSize": 8, "BW_average": 1, "MsgRate": 15.6}}


@pytest.mark.parametrize("content, cause", [
    ("", "empty or cut short"), (json.dumps(GOOD)[:-9], "empty or cut short"),
    ("{\ntest_info: {\ntest: T,\n},\nresults: {\nMsgSize: 8,\nBW_average: 1", "not JSON"),
    ("[" * 100000, "cut short"), ("#bytes 65536", "not JSON at byte 1"), ("[]", "not from a perf"),
    ({"flows": []}, "from mrc sim"), ({**GOOD, "results": {"bw_avg": 1}}, "without --output"),
    ({**GOOD, "results": {"MsgSize": 8}}, "'BW_average' not found"),
    ({**GOOD, "results": {**GOOD["results"], "BW_average": 1e308}}, "BW_average is not a number"),
    ({**GOOD, "test_info": {"test": "T", "Number_of_qps": "4"}}, "Number_of_qps is not a number"),
    ({**mesh(4), "pairs": [{"from": -1, "to": 0, "gbps": 1}]}, "whole number")],
    ids=lambda value: str(value)[:20])
def test_a_bad_file_is_named_and_the_old_page_stays(lab, content, cause):
    save(lab, "page.html", "old")
    output = lab.mrc("report", save(lab, "good.json", GOOD), save(lab, "bad.json", content),
                     "-o", "page.html", status=2)
    assert "bad.json" in output and cause in output
    assert (lab.directory / "page.html").read_text() == "old"


def test_the_page_never_replaces_results(lab):
    files = [save(lab, name, GOOD) for name in ("a.json", "b")]
    assert "would replace" in lab.mrc("report", "-o", *files, status=2)
    assert "would replace" in lab.mrc("report", "b", "-o", "./b", status=2)
    assert [json.loads((lab.directory / name).read_text()) for name in files] == [GOOD, GOOD]
