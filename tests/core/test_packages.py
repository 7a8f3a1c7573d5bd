"""Steps get their packages through uv. Every distribution here is made by the test."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import (
    HELPER_IMPORT,
    ORDINARY_UID,
    PYTHON,
    SLOTRUN,
    Service,
    clean_env,
    new_folder,
    relays,
    require_root,
    slotrun,
    wait_until,
    write_files,
)
from support.bases import until_settled
from support.hosts import deployed, restricted
from support.wheels import UV, header, offline, sdist, wheel, write_first_format

INSTALLING = "[packages] installing"
VERSION = HELPER_IMPORT + "import greet; set_output(greet.VERSION)"
SEEN = HELPER_IMPORT + "import built; set_output(built.SEEN)"
WHERE = HELPER_IMPORT + "import greet; set_output(greet.__file__)"


@pytest.fixture(scope="module")
def served():
    require_root()
    root = new_folder()
    write_files(root, wheel("operators"))
    env = offline(root / "cache", PIP_FIND_LINKS=str(root / "wheels"))
    with Service("--max-concurrent", "1", "--preload", "pip", env=env) as service:
        service.cache = root / "cache/slotrun/packages"
        yield service
    shutil.rmtree(root)


def run(service, source, files=None, **options):
    return service.execute(service.workspace({"main.py": source, **(files or {})}), **options)


def refusal(reply):
    assert (reply.status, reply.json["message"]) == (400, "Failed to install packages"), reply.raw
    return reply.json["error"]


def test_packages_are_installed_once_compiled_and_run_warm(served):
    files = wheel("greet", "1.0") | wheel("greet", "2.0") | wheel("top", requires=["greet<2"])
    source = HELPER_IMPORT + (
        "import sys; compiled = []\n"
        "sys.addaudithook(lambda event, _: event == 'compile' and compiled.append(event))\n"
        "import greet, top; set_output([greet.VERSION, compiled])"
    )
    folder = served.workspace({"main.py": header("top", "greet") + source, **files})
    first = served.execute(folder)
    (folder / "main.py").write_text(header("greet", "top") + source + "\n# edited")
    second, cold = served.execute(folder), served.execute(folder, engine="cold")
    assert first.output == second.output == cold.output == ["1.0", []]
    assert INSTALLING in first.data["stderr"] and second.data["stderr"] == ""
    assert second.data["engine"] == "warm"
    (folder / "wheels/top-1.0-py3-none-any.whl").write_bytes(*wheel("top").values())
    assert served.execute(folder).output == ["2.0", []]


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_pth_files_and_console_scripts_work_and_backports_do_not_hide_the_library(served, engine):
    contents = {
        "tool.py": "def main():\n    import inner; print('ran', inner.X)\n",
        "tool.pth": "deep\nimport sys; sys.hooked = getattr(sys, 'hooked', 0) + 1\n",
        "deep/inner.py": "X = 7\n",
        "pathlib.py": "raise SystemExit('a backport')\n",
    }
    source = "import inner, pathlib, subprocess, sys\nset_output([sys.hooked > 0, subprocess.getoutput('say-it')])"
    files = wheel("tool", files=contents, scripts="say-it = tool:main")
    reply = run(served, header("tool") + HELPER_IMPORT + source, files, engine=engine)
    assert reply.output == [True, "ran 7"]
    assert reply.data["engine"] == ("warm" if engine == "auto" else "cold")


@pytest.mark.parametrize("command", ["python main.py", f"{PYTHON} main.py", f"{PYTHON} main.py && A='b c' true"])
def test_packages_are_a_virtualenv(served, command):
    source = """
import os, pip, subprocess, sys
def ask(python, **options):
    return subprocess.check_output([python, "-c", "import data, sys; print(sys.prefix, end='')"], text=True, **options)
names = ["python", "python3", "python3.%d" % sys.version_info[1]]
prefixes = {sys.prefix, os.environ["VIRTUAL_ENV"], ask(sys.executable, env={}), *map(ask, names)}
set_output([len(prefixes), sys.prefix != sys.base_prefix, open(sys.prefix + "/share/data/a.txt").read()])
"""
    files = wheel("data", files={"data.py": "", "data-1.0.data/data/share/data/a.txt": "shared"})
    assert run(served, header("data") + HELPER_IMPORT + source, files, command=command).output == [1, True, "shared"]


def test_python_is_the_steps_interpreter_without_packages_too(served):
    source = "import subprocess, sys\n"
    source += "set_output(subprocess.getoutput('python -c \"import sys; print(sys.version)\"') == sys.version)"
    reply = run(served, HELPER_IMPORT + source, command="python main.py")
    assert (reply.output, reply.data["engine"]) == (True, "warm")


def test_matplotlibs_fonts_are_listed_once_unless_a_step_has_its_own(served):
    """The stand-in looks for its list, and makes it, as matplotlib does."""
    contents = {
        "matplotlib/__init__.py": "import os\nget_cachedir = lambda: os.getenv('MPLCONFIGDIR', os.environ['HOME'])",
        "matplotlib/font_manager.py": """
import matplotlib as mpl, pathlib
path = pathlib.Path(mpl.get_cachedir(), "fontlist.json")
if listed_now := not path.exists():
    path.write_text("[]")
""",
    }
    source = """
import os, sys
for folder in sys.argv[1:]:
    os.mkdir(os.path.expanduser(folder))
import matplotlib.font_manager
set_output([matplotlib.font_manager.listed_now, matplotlib.get_cachedir() == os.environ["HOME"]])
"""
    files = {"main.py": header("matplotlib") + HELPER_IMPORT + source, **wheel("matplotlib", files=contents)}
    folder = served.workspace(files)
    assert served.execute(folder).output == [False, True]
    assert served.execute(folder, "python3 main.py '~/.fonts'", engine="cold").output == [True, True]
    warm = until_settled(lambda: served.execute(folder))
    assert (warm["output"], warm["base"]["used"]) == ([False, True], True)
    assert served.execute(folder, "python3 main.py '~/.fonts'").output == [True, True]


def test_a_package_wins_over_a_preloaded_module(served):
    source = header("pip") + HELPER_IMPORT + "import pip; set_output(pip.VERSION)"
    assert run(served, source, wheel("pip", "0.1")).output == "0.1"


def test_the_operators_settings_reach_the_installer_and_not_the_step(served):
    source = "import operators, os; set_output([name for name in os.environ if 'UV' in name or 'LINKS' in name])"
    assert run(served, header("operators") + HELPER_IMPORT + source).output == []


def test_build_code_is_confined_outlasts_the_timeout_and_serves_one_user(served):
    folder = served.workspace({"main.py": header("built") + SEEN, "private.txt": ""})
    code = f"time.sleep(2.1); seen = [os.getuid(), os.path.exists('{folder}/private.txt'), 'SECRET' in os.environ]"
    write_files(folder, sdist("built", code))
    uids = {user: served.step("import os; set_output(os.getuid())", user=user).output for user in ("a", "b")}
    for user, uid in uids.items():
        assert uid != 0
        assert served.execute(folder, user=user, timeout=2, env={"SECRET": "1"}).output == [uid, False, False]


def test_a_link_that_build_code_leaves_is_not_kept(served):
    code = "os.symlink('/etc/hostname', os.environ['TMPDIR'] + '/../made/link.py')"
    before = set(served.cache.glob("*/"))
    assert "'link.py' is a symbolic link" in refusal(run(served, header("built"), sdist("built", code)))
    assert set(served.cache.glob("*/")) == before


def test_an_unresolved_package_fails_before_the_step_starts(served):
    files = wheel("greet", "2.0") | wheel("top", requires=["greet<2"])
    folder = served.workspace({"main.py": header("top") + "open('started', 'w')", **files})
    error = refusal(served.execute(folder))
    assert "No solution found" in error and "greet<2" in error
    assert not (folder / "started").exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (header(more='requires-python = "<3"'), "requires-python is '<3', and the runner's Python is 3."),
        ("\n# /// script\n# dependencies = [greet]\n# ///\n", "not TOML near line 3"),
        ('# /// script\n# dependencies = "greet"\n# ///\n', "must be a list"),
        ("# /// script\n# dependencies = []\n", "not closed"),
        (header() + "\n" + header(), "two '# /// script' blocks"),
        (header(more="dependecies = []"), "'dependecies' is unknown"),
        (header("greet", more="[tool.uv]\ncache-dir = '/'"), "tool.uv.cache-dir is not supported"),
        (header("-r other.txt"), "is not a requirement"),
        (header("greet @ ./project"), "build a wheel"),
        (header("greet", more="[tool.uv]\nfind-links = ['..']"), "the command may not read it"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(served, source, cause):
    assert cause in refusal(run(served, source))


@pytest.mark.parametrize("command", ["python3 main.py", "python3 main.py 2>&1", "cd . && python3 main.py"])
def test_a_missing_module_says_how_to_declare_it(served, command):
    plain = command == "python3 main.py"
    failed = run(served, ("" if plain else header("greet")) + VERSION, wheel("greet"), command=command)
    hint = failed.data["stderr"].splitlines()[-1]
    assert hint.startswith("[packages] ModuleNotFoundError: No module named 'greet'; ")
    *call, opening, dependencies, closing = hint.replace("PACKAGE", "greet").split("`")[1::2]
    assert call == ([] if plain else ["python3 main.py"])
    assert run(served, "\n".join([opening, dependencies, closing, VERSION]), wheel("greet")).output == "1.0"


def test_a_nodes_missing_module_names_the_requirements_file(folder):
    relay = relays.write_relay(folder / "r", relays.script("step", "import greet; set_output(1)"))

    def attempt(requirements):
        write_files(relay, {"requirements.txt": requirements, **wheel("greet")})
        return slotrun("relay", "run", relay, state=folder / "state", env=offline(folder / "cache"))

    hint = "code 1: ModuleNotFoundError: No module named 'greet'; add its package to requirements.txt"
    assert hint in attempt("").stderr
    assert attempt("greet").stdout == "1\n"


def test_a_header_as_windows_saves_it_and_the_folders_that_it_names(served):
    ((name, content),) = wheel("greet", "3.0").items()
    files = {"mes roues é/" + Path(name).name: content}
    named = header("greet", more="requires-python = '>=3.9'\n[tool.uv]\nfind-links = ['mes roues é']")
    for start in (named, header("greet @ ./" + next(iter(files)))):
        source = ("\ufeff" + start + VERSION).replace("\n", "\r\n")
        assert run(served, source, files, command="python3 -u -W ignore main.py").output == "3.0"


def test_the_service_reads_only_what_the_command_could(served):
    bad = header(more="unread = 1")
    other = served.workspace({"main.py": bad})
    folder = served.workspace({"closed.py": bad, "shut/main.py": bad, "blocked.py": bad})
    (folder / "closed.py").chmod(0o600)
    (folder / "shut").chmod(0o700)
    os.mkfifo(folder / "pipe.py")
    assert served.execute(folder, f"ln -s {other}/main.py link.py").data["exit_code"] == 0
    for script in (other / "main.py", "link.py", "closed.py", "shut/main.py", "blocked.py"):
        reply = served.execute(folder, f"python3 {script}", guard={"blocked_paths": [str(folder / "blocked.py")]})
        assert reply.status == 200 and "can't open file" in reply.data["stderr"], (script, reply.raw)
    assert served.execute(folder, "python3 pipe.py", timeout=1).status == 408


@pytest.mark.parametrize("kind", ["user", "pair", "container", "no-userns"])
def test_every_deployment_shares_one_environment_that_no_step_changes(kind, folder):
    require_root()
    os.chown(folder, *[0 if kind == "container" else ORDINARY_UID] * 2)
    source = """
import built, greet, os
def spoil(path):
    try:
        with open(path, "a") as file:
            return file.write("\\nraise SystemExit") > 0
    except OSError:
        return False
set_output([built.SEEN == os.getuid() != 0, spoil(greet.__file__), spoil(greet.__file__ + "2")])
"""
    files = wheel("greet") | sdist("built", "seen = os.getuid()")
    write_files(folder, wheel("greet", "0.1"))
    env = offline(folder, SLOTRUN_UV=shutil.copy(UV, folder), UV_FIND_LINKS=str(folder / "wheels"))
    with deployed(kind, env=env) as service:
        assert len({run(service, header("greet") + WHERE, user=user).output for user in ("a", "b")}) == 1
        workspace = service.workspace({"main.py": header("greet", "built") + HELPER_IMPORT + source, **files})

        def call(number):
            return service.execute(workspace, env={"STEP_OUTPUT_DIR": str(outputs[number])}, guard=guards[number])

        outputs = [service.workspace() for _ in range(3)]
        guards = [{"write_paths": [str(output)], "read_paths": [str(workspace)]} for output in outputs]
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(call, range(3)))
        replies.append(call(0))
    has_layer = kind in ("root", "pair", "user")
    assert [reply.output for reply in replies] == [[True, has_layer, has_layer]] * 4
    assert not any(b"SystemExit" in path.read_bytes() for path in folder.glob("slotrun/packages/**/greet*.py*"))
    assert sum(INSTALLING in reply.data["stderr"] for reply in replies) == 1
    assert len(list(folder.glob("slotrun/packages/v*/"))) == 2


def test_a_package_may_make_a_cache_in_its_own_folder_and_no_step_finds_an_earlier_one(served):
    code = "import pathlib\nCACHE = pathlib.Path(__file__).with_name('cache')\nCACHE.mkdir()\n"
    files = wheel("postcodes", files={"postcodes/__init__.py": code})
    source = header("postcodes") + HELPER_IMPORT + "import postcodes; set_output(postcodes.CACHE.is_dir())"
    workspace = served.workspace({"main.py": source, **files})
    assert [served.execute(workspace).output for _ in range(5)] == [True] * 5
    assert not list(served.cache.glob("**/postcodes/cache"))


def cli(folder, *arguments, env=None, **options):
    return slotrun(*arguments, state=folder / "state", env=offline(folder / "cache", **(env or {})), **options)


def test_a_configured_virtualenvs_packages_stay_behind_the_declared_ones(folder):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", folder / "own"], check=True)
    (modules,) = folder.glob("own/lib/*/site-packages")
    write_files(modules, {"greet.py": "VERSION = 'own'", "more.pth": "deep", "deep/other.py": "VERSION = 'kept'"})
    source = "import greet, other, subprocess; set_output([greet.VERSION, other.VERSION, subprocess.getoutput('hi')])"
    files = wheel("greet", files={"greet.py": "VERSION = '1.0'\nhi = lambda: print('hi')"}, scripts="hi = greet:hi")
    write_files(folder / "step", {"main.py": header("greet") + HELPER_IMPORT + source, **files})
    call = ("run", "--python", folder / "own/bin/python", folder / "step/main.py")
    done = cli(folder, *call, env={"XDG_CACHE_HOME": str(folder / "a cache é")})
    assert done.stdout and json.loads(done.stdout) == ["1.0", "kept", "hi"], done.stderr


def test_an_environment_of_the_first_format_opens_with_no_index(folder):
    files = {
        "greet.py": "VERSION = '0.9'",
        "greet-0.9.dist-info/METADATA": "Name: greet\nVersion: 0.9\n",
        "greet.pth": "deep",
        "deep/inner.py": "X = 7",
        "share/greet/a.txt": "shared",
        "bin/hi": f"#!{PYTHON}\nimport inner; print(inner.X)\n",
    }
    (write_first_format(folder / "cache/slotrun/packages", "default", files) / "bin/hi").chmod(0o755)
    source = "import greet, subprocess, sys\n"
    source += "set_output([greet.VERSION, subprocess.getoutput('hi'), open(sys.prefix + '/share/greet/a.txt').read()])"
    write_files(folder / "step", {"main.py": header("greet") + HELPER_IMPORT + source})
    done = cli(folder, "run", "--python", PYTHON, folder / "step/main.py", env={"SLOTRUN_UV": str(folder / "none")})
    assert done.stdout and json.loads(done.stdout) == ["0.9", "7", "shared"], done.stderr


def test_a_killed_installation_is_done_again_once_for_two_processes(folder):
    gate = folder / "gate"
    gate.mkdir()
    code = f"open(os.environ['TMPDIR'] + '/building', 'w')\nwhile not os.listdir('{gate}'): time.sleep(0.05)\nseen = 1"
    write_files(folder / "step", {"main.py": header("built") + SEEN, **sdist("built", code)})
    settings, cache = {"UV_FIND_LINKS": str(gate)}, folder / "cache/slotrun/packages"
    env = clean_env(offline(folder / "cache", SLOTRUN_STATE_DIR=str(folder / "state"), **settings))
    with subprocess.Popen([SLOTRUN, "run", folder / "step/main.py"], env=env) as doomed:
        try:
            wait_until(lambda: list(cache.glob("*/*/written/tmp/building")), "the build")
        finally:
            doomed.kill()
    (gate / "open").touch()
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: cli(folder, "run", folder / "step/main.py", env=settings), range(2)))
    assert [done.stdout for done in runs] == ["1\n", "1\n"], runs
    assert sum(INSTALLING in done.stderr for done in runs) == 1
    assert [path.name[:3] for path in cache.glob("v*/")] == ["v2-"]


def test_a_write_grant_around_the_cache_does_not_open_it(folder):
    cache = folder / "cache/slotrun/packages"
    write_files(folder, {"step/main.py": f"import os; os.makedirs('{cache}/planted')", "cache/other": ""})
    done = cli(folder, "run", folder / "step/main.py", "--allow-write", folder / "cache")
    assert done.returncode == 1 and list(cache.iterdir()) == [], done.stderr


def test_a_missing_uv_is_named_with_its_remedy(folder):
    write_files(folder, {"step/main.py": header("greet")})
    done = cli(folder, "run", folder / "step/main.py", env={"SLOTRUN_UV": str(folder / "none")})
    assert done.returncode == 125 and "packages need uv" in done.stderr and "pip install" in done.stderr


def test_without_mounts_a_cache_in_a_closed_home_moves_or_is_refused(folder):
    require_root()
    write_files(folder / "step", {"main.py": header("greet") + WHERE, **wheel("greet")})
    (folder / "cache").mkdir(0o700)
    call = ("run", folder / "step/main.py")
    chosen = cli(folder, *call, prefix=restricted("container"), cwd=folder)
    assert chosen.returncode == 125 and "set XDG_CACHE_HOME" in chosen.stderr, chosen.stderr
    prefix = ["env", "-u", "XDG_CACHE_HOME", *restricted("container")]
    moved = cli(folder, *call, prefix=prefix, cwd=folder, env={"HOME": str(folder / "cache")})
    assert moved.stdout.startswith('"/var/cache/slotrun-packages/v2-'), moved.stderr
    shutil.rmtree(Path(json.loads(moved.stdout)).parents[3])


def test_a_relay_gets_its_requirements_and_a_node_its_header_too(folder):
    last = "import greet, own; set_output([get_output('first'), own.VERSION])"
    relay = relays.write_relay(
        folder / "relay",
        relays.script("first", "import greet; set_output(greet.VERSION)"),
        relays.script("last", header("own") + last),
    )
    requirements = "\ufeff# für alle\r\n-c pins.txt\r\ngreet \\\r\n  >=1  # any\r\n"
    files = wheel("greet", "1.0") | wheel("greet", "2.0") | wheel("own", "5.0")
    write_files(relay, {"requirements.txt": requirements, "pins.txt": "greet<2", **files})
    done = cli(folder, "relay", "run", relay)
    assert done.returncode == 0 and json.loads(done.stdout) == ["1.0", "5.0"], done.stderr
