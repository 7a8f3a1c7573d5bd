"""What becomes of values that are not JSON's own: NumPy's are converted, and the others' remedies are followed."""

import importlib
import importlib.util
import json
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1] / "agentworks_output/__init__.py"
CELLS = "{'at': pandas.to_datetime(['2026-01-02 03:04:05', None]), 'x': [0.1 + 0.2, None], 'n': [2**62 + 1, 2]}"
RECORDS = [{"at": "2026-01-02 03:04:05", "x": 0.1 + 0.2, "n": 2**62 + 1}, {"at": None, "x": None, "n": 2}]


class Modules(dict):
    """Imports what an expression names."""

    def __missing__(self, name):
        if importlib.util.find_spec(name) is None:
            raise KeyError(name)
        return importlib.import_module(name)


def make(expression, **names):
    return eval(expression, {"__name__": "step"}, Modules(names))


@pytest.fixture
def written(tmp_path, monkeypatch):
    helper = {"__file__": str(SOURCE)}
    exec(compile(SOURCE.read_text(), SOURCE, "exec"), helper)
    monkeypatch.setenv("STEP_OUTPUT_DIR", str(tmp_path))

    def written(value, default=None):
        helper["set_output"](value, default)
        return (tmp_path / "result.json").read_text()

    return written


@pytest.mark.parametrize("default", [None, str])
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("[numpy.int8(3), numpy.uint64(2**64 - 1), numpy.bool_(False)]", "[3,18446744073709551615,false]"),
        ("[numpy.float32(0.1), numpy.float16(-0.0), numpy.float64(0.1)]", "[0.10000000149011612,-0.0,0.1]"),
        ("[numpy.arange(4).reshape(2, 2).T, numpy.array(7), numpy.ones((0, 2))]", "[[[0,2],[1,3]],7,[]]"),
        ("[numpy.array([1.5], '>f4'), numpy.arange(2) > 0]", "[[1.5],[false,true]]"),
        ("numpy.ma.masked_invalid([1.0, numpy.nan])", "[1.0,null]"),
        ("[({numpy.int64(4): {numpy.bool_(True): numpy.int8(2)}},)]", '[[{"4":{"true":2}}]]'),
    ],
)
def test_numpys_numbers_are_converted_exactly(written, value, text, default):
    assert written(make(value), default) == text


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("{'m': numpy.array([[1, numpy.nan]], 'f4')}", 'value["m"][0][1] is nan'),
        ("[numpy.int8(1), numpy.float32('inf')]", "value[1] is inf"),
        ("{numpy.int8(1): 0, '1': 0}", "value has the keys 1 and '1'"),
        ("(lambda a: a.update({numpy.int8(1): [a]}) or a)({numpy.int8(1): 0})", "value[1][0] is value again"),
    ],
)
def test_what_json_would_alter_is_refused_in_numpys_types_too(written, value, error):
    with pytest.raises(ValueError, match=re.escape(error)):
        written(eval(value, {"numpy": make("numpy")}))


def test_default_gets_the_rest_and_each_object_once(written):
    assert written(make("[numpy.float32('nan'), numpy.float32(1)]"), lambda _: None) == "[null,1.0]"
    assert written(make("[iter([1]), {numpy.int8(2): iter([3])}]"), list) == '[[1],{"2":[3]}]'


def follow(written, value):
    """Does what the error says, to the letter."""
    with pytest.raises(TypeError) as refusal:
        written(value)
    code, _, more = str(refusal.value).partition("; use ")[2].partition(", and ")
    code = code.replace("...", "value") if "..." in code else "value" + code if code.startswith(".") else code
    return json.loads(written(make(code, value=value), str if more.startswith("default=str") else None))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("enum.Enum('State', {'OPEN': 'open'}).OPEN", "open"),
        ("enum.Enum('Day', {'FIRST': datetime.date.min}).FIRST", "FIRST"),
        ("enum.Flag('Mode', 'R W')(3)", 3),
        ("types.MappingProxyType({'a': 1})", {"a": 1}),
        ("collections.ChainMap({'a': 1}, {'b': 2})", {"a": 1, "b": 2}),
        ("{'a': 1}.items()", [["a", 1]]),
        ("collections.deque([1])", [1]),
        ("{2, 1}", [1, 2]),
        ("{None, 0}", list({None, 0})),
        ("'é'.encode()", "é"),
        ("bytearray([255])", "/w=="),
        ("array.array('b', [1])", [1]),
        ("collections.UserString('ab')", "ab"),
        ("decimal.Decimal('1.10')", "1.10"),
        ("fractions.Fraction(1, 3)", "1/3"),
        ("2j", "2j"),
        ("uuid.UUID(int=0)", "00000000-0000-0000-0000-000000000000"),
        ("ipaddress.ip_network('10.0.0.0/8')", "10.0.0.0/8"),
        ("OSError('gone')", "gone"),
        ("pathlib.Path('a/b')", "a/b"),
        ("datetime.date(2026, 1, 2)", "2026-01-02"),
        ("datetime.timedelta(minutes=1)", 60),
        ("datetime.timezone.utc", "UTC"),
        ("dataclasses.make_dataclass('Row', ['a'])(1)", {"a": 1}),
        ("pydantic.create_model('Row', on=(datetime.date, ...))(on='2026-01-02')", {"on": "2026-01-02"}),
        ("numpy.datetime64('2026-01-02', 'ns')", "2026-01-02T00:00:00.000000000"),
        ("numpy.array(['2026-01-02'], 'M8[D]')", ["2026-01-02"]),
        ("numpy.datetime64('NaT', 's')", None),
        ("numpy.timedelta64(1500, 'ms')", 1.5),
        ("numpy.array([2], 'm8[m]')", [120]),
        ("numpy.longdouble(1.5)", 1.5),
        ("numpy.array([1j])", ["1j"]),
        ("numpy.array(['a'])", ["a"]),
        ("numpy.array([b'a'])", ["a"]),
        ("pandas.NaT", None),
        ("pandas.NA", None),
        ("pandas.Timestamp('2026-01-02')", "2026-01-02T00:00:00"),
        ("pandas.Timedelta(seconds=2)", 2),
        ("pandas.Index(['a'])", ["a"]),
        ("pandas.DataFrame()", []),
        (f"pandas.DataFrame({CELLS})", RECORDS),
        (f"pandas.DataFrame({CELLS}).convert_dtypes()", RECORDS),
        (f"pandas.DataFrame({CELLS}).set_index('n')", RECORDS),
        (f"pandas.DataFrame({CELLS}).set_index('n', drop=False)", RECORDS),
        (
            "pandas.DataFrame({'k': ['a', 'a'], 'n': [1, 2]}).groupby('k').agg(['min', 'max'])",
            {"index": ["a"], "columns": [["n", "min"], ["n", "max"]], "data": [[1, 2]]},
        ),
        pytest.param(
            "pandas.DataFrame([[1, 2]], columns=['n', 'n'])",
            {"index": [0], "columns": ["n", "n"], "data": [[1, 2]]},
            marks=pytest.mark.filterwarnings("ignore:DataFrame columns are not unique"),
        ),
        ("pandas.Series(['a', None])", ["a", None]),
        ("pandas.Series(['a', 'a'], name='k').value_counts()", [{"k": "a", "value": 2}]),
    ],
)
def test_a_remedy_works(written, value, expected):
    assert follow(written, make(value)) == expected


@pytest.mark.parametrize(
    ("value", "remedy", "mended", "text"),
    [
        ("['\\udc80']", ".encode(errors='replace').decode()", "[value[0]{}]", '["?"]'),
        ("1 << 20000", "hex", "{}(value)", f'"0x1{"0" * 5000}"'),
        ("{(1, 2): 0}", "str", "dict.fromkeys(map({}, value), 0)", '{"(1, 2)":0}'),
        ("float('nan')", "None", "{}", "null"),
    ],
    ids=range(4),
)
def test_the_remedy_for_a_key_or_a_scalar_works(written, value, remedy, mended, text):
    with pytest.raises((TypeError, ValueError), match="; .*" + re.escape(remedy)):
        written(make(value))
    assert written(make(mended.format(remedy), value=make(value))) == text
