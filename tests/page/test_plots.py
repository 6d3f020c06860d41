import paystreak as ps


def test_a_bar_is_cut_into_its_items_contributions():
    [bars] = ps.mine([{"tea": 9, "mug": -2}] * 2, top=2).plot().data
    assert list(zip(bars.y, bars.text, bars.x, strict=True)) == [
        (0, "tea", 18),
        (1, "mug", -4),
        (1, "tea", 18),
    ]


def test_names_are_not_read_as_markup():
    figure = ps.mine([{"<a href='x'>$1 or $2</a>": 1}], top=1).plot()
    inert = "&lt;a href='x'&gt;&#36;1 or &#36;2&lt;/a&gt;"
    assert figure.data[0].text == figure.layout.yaxis.ticktext == (inert,)


def test_a_line_has_gaps_where_its_set_was_not_listed():
    baskets = [{"a": 5}, {"b": 7}, {"a": 6}]
    [line] = ps.plot_watch(ps.watch(baskets, window=1, every=1, top=1)).data
    assert (line.name, line.x, line.y) == ("a", (1, 2, 3), (5, None, 6))


def test_nothing_to_plot_gives_an_empty_figure():
    assert len(ps.mine([{"a": -1}], top=1).plot().data[0].x) == 0
    assert ps.plot_watch([]).data == ()
