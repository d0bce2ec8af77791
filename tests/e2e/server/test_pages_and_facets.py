"""What the dashboard's lists, facets and chart rely on."""

from support.made_up import HOUR, report


def test_a_page_by_offset_is_of_the_list_as_it_is_now(api):
    reports = [report([f"bug_{number}"], ago=number * HOUR) for number in range(5)]
    api.upload(*reports)
    page = api.ListReports(limit=2, offset=2, with_report_count=True)
    assert ([row.id for row in page.reports], page.report_count) == (
        [one.id for one in reports[2:4]], 5)
    assert not api.ListReports(offset=2**32 - 1).reports

    api.upload(report(["bug_4"], suppressed=99))
    [last] = api.ListGroups(query="since:150m", order="FIRST_EVER", offset=3).groups
    assert (last.title, last.count) == ("SIGSEGV in bug_4", 100)


def test_each_value_counts_what_its_term_finds(api):
    versions = ["21", "21", "21.0.3", "21.0.3+9", "21.0.3+9-LTS"]
    api.upload(*(report(jvm=jvm, service=service, message="lost" + "!" * number)
                 for number, (jvm, service) in enumerate(
                     zip(versions, ["Shop", "Shop", "shop", "SHOP", "till"]))))
    fields = api.TopValues(fields=["jvm", "service", "message"]).fields
    assert [field.distinct for field in fields] == [4, 2, 5]
    assert fields[1].values[0].value == "Shop"
    for value in (value for field in fields for value in field.values):
        assert api.TopValues(query=value.term).count == value.count, value.term
    assert api.TopValues(query="jvm:21").count == 5


def test_the_newest_release_is_marked_among_many(api):
    api.upload(report(release="new"),
               *(report(release=f"old-{number}", ago=(9 + number) * HOUR, suppressed=number)
                 for number in range(40)))
    for query in ("", "since:7d"):
        marked = [one.release for one in api.CountOverTime(query=query).releases]
        assert (len(marked), marked[0], marked[-1]) == (30, "old-39", "new")
