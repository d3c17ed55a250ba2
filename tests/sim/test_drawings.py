"""The drawings say what the trace counted."""

import pytest

import ladder
from ladder._draw.trace_banks import schedule


def words(figure):
    titles = [axes.get_title(side) for axes in figure.axes for side in ("left", "right")]
    return [*filter(None, titles), *(t.get_text() for axes in figure.axes for t in axes.texts)]


def test_lanes_of_rung_1_beside_rung_2():
    naive, coalesced = (ladder.rung(number).trace(32, 32, 32) for number in (1, 2))
    shown = words(naive.draw_lanes(coalesced, array="C"))
    assert [text for text in shown if "sector" in text] == ["32 sectors", "4 sectors"]
    assert "128 bytes in a row; 100% of the bytes are used" in shown


def test_banks_show_the_access_on_which_two_traces_differ():
    rung = ladder.rung("mma_swizzled")
    off, on = (each.trace(16, 16, 16) for each in (rung.configure(SWIZZLE=0), rung))
    shown = words(off.draw_banks(on))
    assert "32 wavefronts, where 4 would do" in shown
    assert "4 wavefronts, no conflicts" in shown


@pytest.mark.parametrize("number", [3, 5, 6, 8, 11])
def test_the_banks_as_drawn_take_the_wavefronts_that_were_counted(number):
    for access in ladder.rung(number).trace(20, 20, 20).select(space="shared").accesses:
        assert max(each.wavefront for each in schedule(access)) + 1 == access.worst


def test_owners_count_a_threads_outputs():
    rung = ladder.rung("blocktiling_2d").configure(BM=64, BN=64, TM=4, TN=8)
    assert "32 outputs per thread" in words(rung.trace(64, 64, 1).draw_owners())[0]


def test_a_notebook_gets_the_table_and_each_drawing_that_applies():
    html = ladder.rung(6).trace(8, 8, 8)._repr_html_()
    assert "read&lt;float4&gt;" in html
    assert html.count("<img") == 3
    assert "Who holds which stage" in ladder.rung(15).trace(8, 8, 128)._repr_html_()


def test_the_pipeline_has_a_band_for_each_producer_and_consumer():
    figure = ladder.rung(15).trace(8, 8, 320).draw_pipeline(ladder.rung(13).trace(8, 8, 320))
    assert [text for text in words(figure) if "warp" in text and "\n" in text] == [
        *("producer\nwarp 8", "consumer\nwarps 0–3", "consumer\nwarps 4–7"),
        *("producer\nwarp 0", "consumer\nwarp 0"),
    ]


def test_asking_for_what_is_not_there_lists_what_is():
    trace = ladder.rung(1).trace(8, 8, 8)
    with pytest.raises(ValueError, match="naive has: line .*load A"):
        trace.draw_lanes(line=1)
    with pytest.raises(ValueError, match="no access to shared memory"):
        trace.draw_banks()
    with pytest.raises(ValueError, match="naive has no stages"):
        trace.draw_pipeline()
    with pytest.raises(TypeError, match="only traces"):
        trace.draw_owners(ladder.rung(2))
