"""Table files in the forms that people bring: each is read right, or the cause is named."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest

import pgeda
from pgeda._core.errors import InputError
from pgeda.io.tables import NOTES, format_csv
from pgeda.models.cells import MARKERS_READ

rng = np.random.default_rng(0)
WEATHER = pd.DataFrame(
    {"sky": rng.choice(["sun", "rain"], 40), "wind": rng.choice(["calm", "gale"], 40), "days": rng.integers(3, size=40)}
)
CSV = WEATHER.to_csv(index=False, lineterminator="\n")
HEADER, ROWS = CSV.split("\n", 1)
SPACED = CSV.replace(",", " ")
SIZES = (rng.random(40) * 9000 + 1000).round(2).tolist()


def numbered(template, text=ROWS):
    return "".join(template.format(number, line) + "\n" for number, line in enumerate(text.splitlines(), 1))


def column(cells, separator="\t"):
    return f"x{separator}ok\n" + "".join(f"{cell}{separator}yes\n" for cell in cells)


def contents(frame):
    return {name: [None if pd.isna(cell) else cell for cell in cells] for name, cells in frame.items()}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return pgeda.read_table(tmp_path / "t.csv", **options)

    return read_text


SAME_TABLE = {
    "sep line": "sep=:\n" + CSV.replace(",", ":"),
    "title": "Survey\n" + CSV,
    "title with a comma": "Survey, 2020\n\n" + CSV,
    "title with many commas": "a, b, c, d, e\n" + CSV,
    "padded titles": "Survey,,\n,,\nby us,,\n" + CSV,
    "title above semicolons": "Survey, 2020\n" + CSV.replace(",", ";"),
    "title above spaces": "The weather of last year\n" + SPACED,
    "comments": '# made, by, us\n# 12" of "rain\n' + CSV,
    "many comments": "# a, b\n" * 300 + CSV,
    "numpy's header with spaces": "# " + SPACED,
    "blank rows": "\n,,\n" + CSV.replace("\n", "\n\n,\n  \n"),
    "blank columns": numbered(",,{1},", CSV),
    "separator after each row": HEADER + "\n" + numbered("{1},"),
    "separator after the header": HEADER + ",\n" + ROWS,
    "repeated header": CSV.replace(ROWS[-36:], ROWS[-36:].replace("\n", f"\n\ufeff{HEADER}\n", 1)),
    "spaces": SPACED,
    "aligned": WEATHER.to_string(index=False),
    "aligned with an index": WEATHER.to_string(),
    "markdown": WEATHER.to_markdown(),
    "pandas' index": WEATHER.to_csv(),
    "index of joined frames": WEATHER.set_axis([*range(20)] * 2).to_csv(),
    "two levels of index": WEATHER.set_axis(pd.MultiIndex.from_product([["a", "b"], range(20)])).to_csv(),
    "saved twice": WEATHER.reset_index(names="Unnamed: 0").to_csv(),
    "saved twice, once with": WEATHER.reset_index(names="Unnamed: 0").to_csv(index=False),
    "write.csv twice": f'"","X",{HEADER}\n' + numbered('"{0}",{0},{1}'),
    "write.csv2": f'"";{HEADER}\n'.replace(",", ";") + numbered('"{0}";{1}').replace(",", ";"),
    "write.table": '"sky" "wind" "days"\n' + numbered('"{0}" {1}').replace(",", " "),
    "write.table, named rows": '"sky" "wind" "days"\n' + numbered('"Car {0} X" {1}').replace(",", " "),
    "write.table, no quotes": (HEADER + "\n" + numbered("r{0},{1}")).replace(",", " "),
    "write.table, tabs": (HEADER + "\n" + numbered("r{0},{1}")).replace(",", "\t"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_is_found_in_what_surrounds_it(form, read):
    assert contents(read(SAME_TABLE[form])) == contents(WEATHER)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dose, mg;ok\n1,5;yes\n2,5;no\n", {"dose, mg": [1.5, 2.5], "ok": ["yes", "no"]}),
        ("Trial, 2\ndose, mg;ok\n1,5;yes\n2,5;no\n2,5;no\n", {"dose, mg": [1.5, 2.5, 2.5], "ok": ["yes", "no", "no"]}),
        ("dose\n1,5\n2,5\n3\n", {"dose": [1.5, 2.5, 3]}),
        ("a b\n1,5 2\n2,5 1\n", {"a": [1.5, 2.5], "b": [2, 1]}),
        ("a,tags\nx,p|q\ny,q|r\n", {"a": ["x", "y"], "tags": ["p|q", "q|r"]}),
        ('a,picks\nx,"1,2"\ny,"1,3"\n', {"a": ["x", "y"], "picks": ["1,2", "1,3"]}),
        ("rain wet\nyes no\nno no\n", {"rain": ["yes", "no"], "wet": ["no", "no"]}),
        ("sex age\nf 31\nm 45\n", {"sex": ["f", "m"], "age": [31, 45]}),
        ("a b c\n1  3\n 2 3\n1 2 \n", {"a": [1, None, 1], "b": [None, 2, 2], "c": [3, 3, None]}),
        (
            "eye colour  age\nlight blue  3\ndark brown  4\n",
            {"eye colour": ["light blue", "dark brown"], "age": [3, 4]},
        ),
        ("age group\n18 to 25\n26 to 35\n18 to 25\n", {"age group": ["18 to 25", "26 to 35", "18 to 25"]}),
        ("town\nNew York\nLos Angeles\nRome\n", {"town": ["New York", "Los Angeles", "Rome"]}),
        ('"a" "b"\n"12\\" pipe" "x"\n"p" "y"\n', {"a": ['12" pipe', "p"], "b": ["x", "y"]}),
        ('"x"\n"1" "p"\n"2" "q"\n', {"x": ["p", "q"]}),
        (",x\n0,p\n1,q\n", {"x": ["p", "q"]}),
        (",x\n7,p\n3,q\n5,p\n", {"x": ["p", "q", "p"]}),
        ('a,b\n12",x\n3,y\n14",z\n', {"a": ['12"', "3", '14"'], "b": ["x", "y", "z"]}),
        ('a,b\nx,"one, two\nthree"\ny,z\n', {"a": ["x", "y"], "b": ["one, two\nthree", "z"]}),
        ("a,b\n1,caf\u00e9\n1.0,cafe\u0301\n01,x  y\n", {"a": [1, 1, 1], "b": ["café", "café", "x  y"]}),
        ("a,b\n10%,1\n20%,3+\n", {"a": ["10%", "20%"], "b": ["1", "3+"]}),
        ("a\n9007199254740993\n9007199254740992\n", {"a": [2**53 + 1, 2**53]}),
        (f"a\n{'1' * 20}\n{'1' * 19}2\n", {"a": ["1" * 20, "1" * 19 + "2"]}),
        ("# of pets,b\n1,x\n2,x\n1,y\n", {"# of pets": [1, 2, 1], "b": ["x", "x", "y"]}),
        ("#,b\n1,x\n2,x\n1,y\n", {"#": [1, 2, 1], "b": ["x", "x", "y"]}),
    ],
)
def test_small_tables(text, expected, read):
    assert contents(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "sun,calm\n", "line 42 has 2 of 3 cells"),
        (CSV + "sun,calm,1,2\n", "line 42 has 4 cells"),
        (CSV + "sun,calm,1\n" * 300 + "\nsun,calm,\nsun,calm\n", "line 344 has 2 of 3"),
        (SPACED + "sun 1\n", "line 42 has 2 of 3"),
        ("a,b\n1,5,x\n2,5,y\n1,7,x\n", "line 1, 'a b', has 2 cells where line 2 has 3"),
        ("a,b\n3,5,x\n2,5,y\n7,7,x\n", "line 1, 'a b', has 2 cells where line 2 has 3"),
        (CSV + '"sun,calm,1\n' + ROWS + '"sun,calm,1\n', "line 42: a quoted cell takes in other rows, up to line 83"),
        (CSV + 'sun,",1\nsun,",1\n', "line 42: a quoted cell"),
        (CSV + 'sun,calm,"1\n' + ROWS, "line 42: a quoted cell"),
        ("Survey\n" + ROWS, "delete it if it is a title"),
        ("Survey,,\n" + ROWS, "can be a title"),
        ("Survey,of,us\n" + CSV, "line 2, 'sky wind days', looks like names"),
        (CSV + "Total,,40\n", "line 42, 'Total  40', looks like a total"),
        (CSV + "\nSource,,\n", "line 43, 'Source', looks like a note"),
        ("eye colour\nlight blue\ndark blue\nlight brown\n", "can be 2 cells or one: give --separator space"),
        ("age in years\n0 to 5\n5 to 10\n0 to 5\n", "can be 3 cells or one"),
        (CSV.replace(",", ":"), "give --separator ':'"),
        ("Date,today\nBy,us\n\na,b\n" + "x,y\nz,w\n" * 9, "line 4, 'a b', looks like names"),
        (CSV + "wind,sky,days\n" + ROWS, "line 42 is the header in another order"),
        ("1,05\n2,5\n", "can be one number or two"),
        ("sky,,days\n" + ROWS, "line 2 has 'calm' in a column that the header does not name"),
        (",wind,days\n" + ROWS, "does not name"),
        ("a,a,b\n" + ROWS, "'a' occurs 2 times"),
        (column([*SIZES, "12kg"]), "line 42, column 'x': '12kg' is not a number .* --missing .* --drop"),
        (column([*SIZES, "-"]), "line 42, column 'x': '-'"),
        (column([*SIZES, *(f"<{size}" for size in SIZES[:20])]), "line 42, column 'x': '<"),
        (column([*SIZES, "1,5"]), "line 42, column 'x': '1,5'"),
        (column([*(f"{size}%" for size in SIZES), "0.5"]), "line 42, column 'x': '0.5'"),
        (column(f"{size:,.0f}" for size in SIZES), "line 2, .* thousands mark: give --decimal"),
        (column([*(f"{size / 1000:.3f}" for size in SIZES), 987], ";"), "thousands mark"),
        *(
            (column(pd.date_range("2020", periods=40, freq="31D1min").strftime(form)), "line 2, .* 40 dates or times")
            for form in ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%B %d, %Y", "%H:%M", "%Y-%m", "%b-%y"]
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_the_cause_is_named(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "write",
    [
        "{:,.2f}".format,
        "{:.5e}".format,
        "${:,.2f}".format,
        "{}%".format,
        "{} kg".format,
        lambda size: f"{size:,.2f}".replace(",", "'"),
        lambda size: f"{size:,.2f} €".replace(",", "\u00a0").replace(".", ","),
        lambda size: f"{size:_.2f}".replace(".", ",").replace("_", "."),
    ],
)
def test_numbers_as_people_write_them(write, read):
    values = read(column([*map(write, SIZES), "NA"]))["x"]
    assert values.dtype == np.float64
    np.testing.assert_array_equal(values, [*SIZES, np.nan])


def test_signs_and_infinity(read):
    assert read(column([*SIZES, "−1.5", "-Inf"]))["x"].tolist()[-2:] == [-1.5, -np.inf]
    assert read(column([*(f"${size}" for size in SIZES), "($1.50)", "-$2"]))["x"].tolist()[-2:] == [-1.5, -2]


def test_an_open_mark_is_settled_by_the_user_or_another_column(read):
    wholes = [round(size) for size in SIZES]
    assert read(column(f"{whole:,}" for whole in wholes), decimal=".")["x"].tolist() == wholes
    assert read(column(f"{whole:,}" for whole in wholes), decimal=",")["x"].tolist() == [w / 1000 for w in wholes]
    assert read(column(f"{whole:,}" for whole in wholes).replace("yes", "0.5"))["x"].tolist() == wholes


def test_only_measurements_are_not_categorical(read):
    frame = pd.DataFrame({"levels": np.arange(40) % 32, "count": np.arange(40) % 33, "dose": [0.5, 1] * 20, "x": SIZES})
    table = read(frame.to_csv(index=False))
    assert list(map(str, table.dtypes)) == ["category", "int64", "category", "float64"]
    assert table["levels"].cat.categories.dtype == np.int64
    assert table.attrs == {MARKERS_READ: {}, NOTES: []}


def test_markers(read):
    text = "a,b,c,d\nNA,-9,None,\n?,1,x,\n,-9.0,x,\nx,2,x,\n"
    table = read(text)
    assert contents(table)["a"] == [None, None, None, "x"]
    assert table["d"].isna().all()
    assert table.attrs[MARKERS_READ] == {"a": ["NA", "?", ""], "d": [""]}
    table = read(text, missing=["-9", "None"])
    assert contents(table)["a"] == [None, None, None, "x"]
    assert table["b"].cat.categories.tolist() == [1, 2]
    assert table.attrs[MARKERS_READ] == {"a": ["NA", "?", ""], "b": ["-9", "-9.0"], "c": ["None"], "d": [""]}
    assert read(text, missing=[]).attrs[MARKERS_READ] == {"a": [""], "d": [""]}
    assert read(column([*SIZES, "-"]), missing="-")["x"].isna().sum() == 1


def test_dropped_columns_are_not_checked(read):
    assert list(read(column([*SIZES, "12kg"]), drop="x")) == ["ok"]
    assert list(read("sky,,days\n" + ROWS, drop=["Unnamed: 1", "days"])) == ["sky"]
    with pytest.raises(InputError, match="no column 'Sky' to drop; the columns are 'sky', 'wind', 'days'"):
        read(CSV, drop="Sky")


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "hail,calm,1\n" + ROWS,
        "hail,storm,1\n" + ROWS,
        ",calm,1\n" + ROWS,
        "sun,,\n" + ROWS,
        "NA,?,2\n" + ROWS,
        ",,7\n" + ROWS,
        "hail,calm\n" + re.sub(r",\d", "", ROWS),
        numbered("{0}.5,{1}", "\n".join(map(str, SIZES))),
        "170;65\n" + "".join(f"{150 + row};{40 + 2 * row}\n" for row in range(15)),
        "1,2,3\n4,5,6\n7,8,9\n",
        numbered("p{0},2020-01-{0:02}", "\n" * 20),
        "tea,pm\ncoffee,am\ntea,pm\ncoffee,am\n",
    ],
    ids=lambda text: text[:12],
)
def test_a_first_row_of_data_is_not_lost(text, read):
    assert len(read(text, header=False)) == text.count("\n")
    try:
        assert len(read(text)) == text.count("\n")
    except InputError as error:
        assert "--header or --no-header" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "sun,wind,days\n" + ROWS,
        "NA,EU,days\n" + ROWS,
        "0,1,2\n" + ROWS,
        "0,1,2\n" + "0,1,1\n1,0,0\n" * 5,
        "id,0,1,2\n" + numbered("{0},0,1,1"),
        "2019,2020\n" + "1,2\n5,3\n" * 5,
        "land,2019,2020\nPeru,1,2\nChad,5,3\n",
        "smoker,cancer\n" + "smoker,yes\nnon-smoker,no\n" * 5,
        "name,town\nAda,Rome\nBo,Oslo\n",
        "q1,q2\n" + "a1,a2\na2,a1\n" * 5,
    ],
    ids=lambda text: text[:12],
)
def test_an_ordinary_header_raises_no_question(text, read):
    assert ",".join(read(text)) == text.partition("\n")[0]


def test_a_named_header_removes_no_row_that_equals_it(read):
    assert len(read("0,1\n1,0\n0,1\n1,0\n", header=True)) == 3


def test_decisions_are_noted(read):
    assert read(WEATHER.to_csv(header=False), header=False).attrs[NOTES] == [
        "the first column is a row index and is left out",
        "there is no header, so the columns are x0, x1, ...",
    ]
    assert read("Trial\na;b\n1,5;x\n2;x\n").attrs[NOTES] == [
        "above the table, the line 'Trial' is left out",
        "decimal commas in 'a'",
    ]


def test_the_separator_can_be_given(read):
    text = "eye colour\nlight blue\ndark blue\nlight brown\n"
    assert read(text, separator="space").shape == (3, 2)
    assert read(text, separator=",").shape == (3, 1)
    with pytest.raises(InputError, match="separator must be"):
        read(text, separator="::")


@pytest.mark.parametrize("cells", [["light blue", "dark blue", "light brown"], ["a;b", "c;d", "a;b"]])
def test_a_single_column_that_pgeda_wrote_stays_one(cells, read):
    assert contents(read(format_csv(pd.DataFrame({"eye colour": cells})))) == {"eye colour": cells}


def test_workbooks(tmp_path):
    odd = pd.DataFrame({"a": [True, False, "NA"], "b": [1, "01", 1.0], 3: [datetime.datetime(2020, 1, 2)] * 3})
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        odd.to_excel(book, sheet_name="odd")
        pd.DataFrame({"x": [*SIZES, "12kg"]}).to_excel(book, sheet_name="sizes", startrow=2)
    assert contents(pgeda.read_table(path, sheet="odd")) == {
        "a": ["TRUE", "FALSE", None],
        "b": [1, 1, 1],
        "3": ["2020-01-02"] * 3,
    }
    for sheet, message in [(None, "'odd', 'sizes' all have cells"), ("Odd", "no sheet 'Odd'"), (2, "line 44, col")]:
        with pytest.raises(InputError, match=message):
            pgeda.read_table(path, sheet=sheet)


def test_a_workbook_that_needs_another_package_says_which(tmp_path):
    (path := tmp_path / "t.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    with pytest.raises(InputError, match=r"give pandas what it needs: .*Import|damaged"):
        pgeda.read_table(path)


def test_the_small_cases(data):
    for name in ["pandas_index.csv", "r_write_csv.csv", "r_write_table.txt"]:
        table = pgeda.read_table(data / "cases" / name)
        assert (len(table), list(table)) == (20, ["rain", "wet"])
    table = pgeda.read_table(data / "cases/workbook.xlsx")
    assert (len(table), list(table)) == (600, ["a", "b", "c"])
    assert pgeda.read_table(data / "cases/two_spellings.csv")["drink"].cat.categories.tolist().count("café") == 1


@pytest.mark.parametrize("name", ["auto_mpg.csv", "asia_missing.csv", "insurance.csv", "nltcs.test.data"])
def test_public_tables_read_as_pandas_reads_them(name, data):
    table = pgeda.read_table(data / "table" / name)
    options = {"header": None} if name.endswith("data") else {"dtype": str} if name == "insurance.csv" else {}
    expected = pd.read_csv(data / "table" / name, keep_default_na=False, na_values="N/A", **options)
    assert list(contents(table).values()) == list(contents(expected).values())
