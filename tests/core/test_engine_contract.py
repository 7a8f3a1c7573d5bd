"""One suite for the warm, cold and graalpy engines: the same bytes and mode in result.json, and the same errors."""

import gzip
import json
import lzma
import random
import re
import stat
import tarfile
import wave
import zipfile

import pytest

from support import HELPER_IMPORT

ENGINES = {"warm": "auto", "cold": "cold", "graalpy": "graalpy"}

VALUES = {
    'set_output({"ok": True})': b'{"ok":true}',
    "set_output(None)": b"null",
    "set_output([10**30, 1.0, -0.0, 1e300, 1e-7, 0.1 + 0.2, 2.5e-308, 1e16, 2e23])": (
        b"[1000000000000000000000000000000,1.0,-0.0,1e+300,1e-07,0.30000000000000004,2.5e-308,1e+16,2e+23]"
    ),
    r'set_output("é\U0001F600\0\x7f\u2028\n\"\\")': '"é\U0001f600\\u0000\x7f\u2028\\n\\"\\\\"'.encode(),
    'set_output({"z": (1, 2), 3: [], 1.5: {}, None: 0, False: 1})': b'{"z":[1,2],"3":[],"1.5":{},"null":0,"false":1}',
    "import enum, collections\nset_output(collections.OrderedDict(a=enum.IntEnum('E', 'x').x))": b'{"a":1}',
    "import decimal\nset_output([decimal.Decimal('1.10')], default=str)": b'["1.10"]',
    "import enum, types\nfor v in enum.Enum('E', 'x').x, types.MappingProxyType({}), {1, 'a'}, b'\\xff', {(): 1}:\n"
    "    try: set_output(v)\n    except TypeError as e: said = [*globals().get('said', []), str(e).split()[-1]]\n"
    "set_output(said)": b'[".value","dict(...)","list(...)","base64.b64encode(...).decode()","str()"]',
    "import os\nos.umask(0o777)\nset_output(1)\nset_output(2)": b"2",
    "import json\njson.dump([1], open('result.json', 'w'))": b"[1]",
    "import atexit\natexit.register(set_output, 'last')": b'"last"',
    "import threading\nthreading.Timer(0.05, set_output, [7]).start()": b"7",
    "import sys\nset_output([__name__, sys.argv, sys.stdin.read()])": b'["__main__",["main.py"],""]',
    "import datetime as d, zoneinfo\nset_output(str(d.datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo('Asia/Tokyo'))))": (
        b'"2020-07-01 00:00:00+09:00"'
    ),
    """import os, shutil, tempfile
folder = tempfile.mkdtemp()
with open(folder + "/a", "w") as file:
    file.write("moved")
shutil.move(folder + "/a", "a")
shutil.rmtree(folder)
set_output([open("a").read(), os.path.exists(folder)])""": b'["moved",false]',
}

ERRORS = {
    "set_output(float('nan'))": "ValueError",
    "set_output({'a': [float('inf')]})": "ValueError",
    "set_output({1, 2})": "TypeError",
    "set_output({(1, 2): 3})": "TypeError",
    "set_output('\\ud800')": "ValueError",
    "set_output({1: 'a', '1': 'b'})": "ValueError",
    "set_output(10**5000)": "ValueError",
    "loop = []; loop.append(loop); set_output(loop)": "ValueError",
    "import os; del os.environ['STEP_OUTPUT_DIR']; set_output(1)": "RuntimeError",
    "import os; os.environ['STEP_OUTPUT_DIR'] += '/none'; set_output(1)": "FileNotFoundError",
    "get_input()": "LookupError",
    "import agentworks_output; open(agentworks_output.__file__, 'w')": "PermissionError",
    "open('../sibling')": "FileNotFoundError",
    "open('../beside', 'w')": "OSError",
    "open('.')": "IsADirectoryError",
    "open('main.py/below')": "NotADirectoryError",
    "open('main.py', 'x')": "FileExistsError",
    "f = lambda: f(); f()": "RecursionError",
}


@pytest.fixture
def engines(graalpy_service):
    return graalpy_service


@pytest.fixture(params=ENGINES)
def run(request, engines):
    def execute(files, command="python3 main.py"):
        folder = engines.workspace(files if isinstance(files, dict) else {"main.py": HELPER_IMPORT + files})
        (folder.parent / "sibling").write_text("ungranted")
        data = engines.execute(folder, command, engine=ENGINES[request.param]).data
        assert command != "python3 main.py" or data["engine"] == request.param
        return data, folder / "result.json"

    return execute


@pytest.mark.parametrize("source", VALUES, ids=range(len(VALUES)))
def test_a_value_has_the_same_bytes_and_mode(run, source):
    data, result = run(source)
    assert data["exit_code"] == 0 and "output" in data, data
    assert result.read_bytes() == VALUES[source] and stat.S_IMODE(result.stat().st_mode) == 0o660
    assert not list(result.parent.glob(".result-*"))


@pytest.mark.parametrize("source", ERRORS, ids=range(len(ERRORS)))
def test_an_error_has_the_same_type_and_keeps_the_earlier_value(run, source):
    data, result = run("set_output('earlier')\n" + source)
    assert data["stderr"].splitlines()[-1].removeprefix("[files] ").partition(":")[0] == ERRORS[source], data["stderr"]
    assert 'main.py", line 3, in <module>' in data["stderr"]
    assert data["exit_code"] == 1 and result.read_bytes() == b'"earlier"'


def test_any_float_is_written_with_the_same_digits(run):
    draw = random.Random(4)
    numbers = [round(draw.uniform(-9, 9), draw.randrange(18)) * 10.0 ** draw.randrange(-300, 300) for _ in range(2000)]
    _, result = run(f"set_output([float.fromhex(text) for text in {' '.join(map(float.hex, numbers))!r}.split()])")
    assert result.read_text() == json.dumps(numbers, separators=(",", ":"))


UNCLOSED = """
import gzip, io, lzma, tarfile, wave, zipfile
gzip.open("a.gz", "wt").write("text")
lzma.open("a.xz", "wb").write(b"text")
kept = gzip.GzipFile(fileobj=open("kept.gz", "wb"), mode="w")
kept.write(b"text")
for letter in "text":
    lines = gzip.open("appended.gz", "at")
    lines.write(letter)
io.TextIOWrapper(io.BufferedWriter(io.FileIO("layers", "w"))).write("text")
zipfile.ZipFile("a.zip", "w").writestr("a", "text")
archive = zipfile.ZipFile("live.zip", "w")
open("live.zip", "rb").close()
archive.writestr("a", "text")
tarfile.open("a.tgz", "w:gz").add("main.py")
sound = wave.open("a.wav", "wb")
sound.setparams((1, 1, 8000, 0, "NONE", ""))
sound.writeframesraw(b"te")
sound.writeframesraw(b"xt")
class Report:
    def __init__(self): self.file = open("report", "w")
    def __del__(self): self.file.write("text")
Report()
assert isinstance(open("main.py"), io.TextIOWrapper)
set_output([gzip.open("a.gz", "rt").read(), zipfile.ZipFile("a.zip").namelist()])
"""


def test_what_a_step_leaves_unclosed_is_whole(run):
    data, result = run(UNCLOSED)
    assert (data.get("output"), data["stderr"]) == (["text", ["a"]], "")
    folder = result.parent
    readers = {".gz": gzip.decompress, ".xz": lzma.decompress, "": bytes}
    for file in (folder / name for name in ("a.gz", "a.xz", "kept.gz", "appended.gz", "layers", "report")):
        assert readers[file.suffix](file.read_bytes()) == b"text", file.name
    assert zipfile.Path(folder / "live.zip", "a").read_text() == "text"
    assert gzip.decompress((folder / "a.tgz").read_bytes())
    with tarfile.open(folder / "a.tgz") as tar, wave.open(str(folder / "a.wav")) as sound:
        assert (tar.getnames(), sound.readframes(9)) == (["main.py"], b"text")


def test_a_traceback_reaches_into_a_class(run):
    source = "class A:\n def __init__(self): 1 / 0\n def __del__(self): pass\nclass B:\n A()"
    assert re.findall(r", in (.*)", run(source)[0]["stderr"]) == ["<module>", "B", "__init__"]


def test_a_syntax_error_shows_its_line(run):
    data, _ = run("print('never')\nif x = 1:\n    pass\n")
    assert re.fullmatch(r'  File ".*main.py", line 3\n    if x = 1:\n +\^+\nSyntaxError: .*\n', data["stderr"])
    assert (data["exit_code"], data["stdout"]) == (1, "")


@pytest.mark.parametrize(
    ("source", "code", "stderr"),
    [("exit(3)", 3, ""), ("raise SystemExit('why')", 1, "why\n"), ("import os; os._exit(7)", 7, "")],
)
def test_an_exit_has_the_same_code(run, source, code, stderr):
    data, _ = run("print('é')\n" + source)
    assert (data["exit_code"], data["stdout"], data["stderr"]) == (code, "é\n", stderr)


@pytest.mark.parametrize(
    ("source", "words"),
    [("open('result.json', 'w').write('{1}')", "line 1"), ("import os; os.mkdir('result.json')", "is a folder")],
)
def test_a_bad_result_is_refused_in_the_same_words(run, source, words):
    assert words in run(source)[0]["output_error"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + "x = '''é\r\n'''\r\n".encode(),
        "# coding: latin-1\nx = 'é\\n'\n".encode("latin-1"),
    ],
    ids=["bom-crlf", "latin-1"],
)
def test_a_script_is_read_as_it_was_saved(run, saved):
    data, _ = run({"my é.py": saved + HELPER_IMPORT.encode() + b"set_output(x)"}, "python3 'my é.py'")
    assert data.get("output") == "é\n", data


def test_a_steps_own_modules_come_first_and_break_no_traceback(run):
    files = {"token.py": "mine = 1", "json.py": "mine = 2", "main.py": "import json, token\nprint(json.mine)\n1 / 0"}
    data, _ = run(files)
    assert data["stdout"] == "2\n" and data["stderr"].endswith("ZeroDivisionError: division by zero\n")


def test_calls_in_a_row_stop_at_the_first_failure(run):
    show = "import sys; print(sys.argv[1:])"
    data, _ = run(
        {"show.py": show}, f"python3 -m show a && python3 -u -c '{show}' 'b c' && python3 no.py && python3 show.py"
    )
    assert (data["exit_code"], data["stdout"]) == (2, "['a']\n['b c']\n") and "can't open file" in data["stderr"]


def test_a_missing_blocked_file_cannot_be_made(engines):
    for engine in ENGINES.values():
        folder = engines.workspace({"main.py": "open('free', 'w').close(); open('plan.json', 'w')"})
        data = engines.execute(folder, guard={"blocked_write_paths": [f"{folder}/plan.json"]}, engine=engine).data
        assert "Read-only file system" in data["stderr"], data
        assert {path.name for path in folder.iterdir()} == {"main.py", "free"}
