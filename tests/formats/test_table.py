import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from echolume import InputError
from echolume.formats.tables.reading import parse_table, read_table

ROWS = [[0.5, 12], [1.25, 1790], [2, 3]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0.5,12\n1.25,1790\n2,3", ("", "")),
        ("E;N\r\n0,5;12\r\n;\r\n1,25;1.790\r\n2;3\r\n", ("E", "N")),
        ("\ufeffRun of 5 May 2024\n\nE\tN\n[keV]\t-\n0.5\t12\n1.25\t1,790\n2\t3\n\n", ("E [keV]", "N -")),
        ("# E (keV)  N\n 5e-1   12\n1.25D0 1790\n2 3", ("E (keV)", "N")),
        ('"E","N"\n"0,5","12"\n"1,25","1790"\n"2","3"', ("E", "N")),
        ("0,5 12\n1,25 1790\n2 3", ("", "")),
        ("0.5, 12,\n1.25, 1790,\n2, 3,", ("", "")),
        (",E,N\n0,0.5,12\n1,1.25,1790\n2,2,3", ("E", "N")),
        (";;\n;E;N\n;0.5;12;;a note\n;1.25;1\u202f790\n;2;3", ("E", "N")),
        ("Live time,300\n0.5,12\n1.25,1790\n2,3", None),
        ("| E | N |\n|---|---|\n| 0.5 | 12 |\n| 1.25 | 1790 |\n| 2 | 3 |", ("E", "N")),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, names):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv")
    assert table.values.tolist() == ROWS
    assert names in (table.names, None)


@given(
    arrays(float, st.tuples(st.integers(1, 20), st.integers(2, 5)), elements=st.floats(-1e9, 1e9)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), (" ", ","), ("|", ".")]),
)
def test_every_number_comes_back_exactly(values, style):
    separator, mark = style
    text = "\n".join(separator.join(f"{x:.17e}".replace(".", mark) for x in row) for row in values)
    np.testing.assert_array_equal(parse_table(text).values, values)


def test_one_column_of_decimal_commas_is_distinguished_from_two_columns():
    assert parse_table("0,52\n-1,25\n0,05").values.tolist() == [[0.52], [-1.25], [0.05]]
    assert parse_table("0,52\n1,25\n2,05").values.tolist() == [[0, 52], [1, 25], [2, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,x\n5,6", "line 2 has 'x' where a number belongs"),
        ("a,b\nn/a,2\n3,4\n5,6", "line 2 has 'n/a'"),
        ("a,b\n,0\n3,4\n5,6", "line 2 has no number in column 1"),
        (",0\n1,7\n2,6", "line 1 has no number in column 1"),
        ('counts\n""\n7\n6', "line 2 has no number in column 1"),
        ('7\n""\n6', "line 2 has no number in column 1"),
        ("1;2\n3;4\n5", "line 3 has no number in column 2"),
        ("1,2\n3,4,5\n5,6", "line 2 has 3 numbers, and the other rows have 2"),
        ("0;12\n1;1.234\n2;5", "'1.234' in line 2 may mark decimals or thousands"),
        ("0.5;1\n1,5;2", "neither a decimal point nor a decimal comma"),
        ("only words", "no table of numbers"),
        ("1\x002\x00", "not plain text"),
    ],
)
def test_what_does_not_fit_is_named_and_never_skipped(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text)


def test_a_total_beneath_the_table_is_left_out_with_a_notice():
    table = parse_table("1,2\n3,4\nTotal,6")
    assert table.values.shape == (2, 2)
    assert "line 3" in table.notices[0]


def test_an_empty_line_within_one_column_gets_a_notice():
    assert "Line 3 is empty" in parse_table("1\n2\n\n3\n4").notices[0]
    assert not parse_table("1\n\n2\n\n3").notices


def test_the_numbers_that_pandas_heads_its_columns_with_are_no_row():
    assert parse_table(",0\n0,7\n1,6").values.tolist() == [[7], [6]]


def test_a_table_past_a_limit_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("1\n" * 100)
    with pytest.raises(InputError, match="more than 10 rows"):
        read_table(tmp_path / "t.csv", max_rows=10)
    with pytest.raises(InputError, match="past the limit"):
        read_table(tmp_path / "t.csv", max_bytes=10)


@pytest.mark.parametrize("heading", ["", "y\n", "Run 5\n\nAmplitude, mV\n"])
@pytest.mark.parametrize("style", [".1f", ".2f", "g", ".3e"])
@pytest.mark.parametrize("rows", [5, 200])
@pytest.mark.parametrize("mean", [0, 50])
def test_one_column_of_decimal_commas_is_one_column(heading, style, rows, mean):
    cells = [f"{value:{style}}" for value in np.random.default_rng(1).normal(mean, 9, rows)]
    table = parse_table(heading + "\n".join(cells).replace(".", ","))
    assert table.values.tolist() == [[float(cell)] for cell in cells]


@pytest.mark.parametrize(
    ("text", "first_row", "notice"),
    [
        ("12,3\n11,7\n14,1", [12.3], "taken for a decimal mark"),
        ("987,5\n1.234,25\n12,5", [987.5], "taken for a decimal mark"),
        ("".join(f"{12.3 + 1.37 * n:.1f}\n" for n in range(20)).replace(".", ","), [12.3], "decimal mark"),
        ("".join(f"{round(5 + 2.5 * n)},{n * n % 31}\n" for n in range(40)), [5, 0], ""),
        ("12,3\n11,07\n14,1", [12.3], ""),
        ("a,b\n12,3\n11,7\n14,1", [12, 3], ""),
        ("12,3\n11,-7\n14,1", [12, 3], ""),
        ("12,3\n11,700\n14,10", [12, 3], "taken to separate two columns"),
    ],
)
def test_a_comma_that_could_be_either_gets_a_notice(text, first_row, notice):
    table = parse_table(text)
    assert table.values[0].tolist() == first_row
    assert notice in " ".join(table.notices) and bool(notice) == bool(table.notices)


def test_a_column_of_numbers_with_units_is_left_out_with_a_notice():
    assert "'1.5 mV'" in parse_table("0.5;1.5 mV\n0.7;2 mV").notices[0]
