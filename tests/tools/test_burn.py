"""What the loads printed on a real H100."""

from support.node_samples import capture

from railcheck.tools import burn, events


def test_a_burn():
    report = burn.parse(capture("gpu/load-burn.txt"))
    assert report.first(burn.Identity).name == "NVIDIA H100 80GB HBM3"
    assert [each.rate for each in report.timed] == [689.8, 689.3, 689.4, 689.1, 688.9, 689.0, 688.8]
    assert report.timed[0].reasons == {"SW Power Cap": 1.0}
    assert (report.first(burn.Products).count, report.first(burn.Products).wrong) == (26600, 0)
    assert report.first(events.End)


def test_other_lines_and_a_last_one_that_is_cut_off_cost_nothing_else():
    report = burn.parse(capture("gpu/load-flipped-memory.txt")[:-5])
    assert len(report.every(burn.WrongData)) == 24
    assert not report.first(events.End)
