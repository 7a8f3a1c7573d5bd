"""Locks, through the Java API, against an index on loopback."""

import hashlib
import io
import os
import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import HELPER_IMPORT, PYTHON, ROOT, clean_env, new_folder, require, require_root, write_files
from support.wheels import UV, Index, header, isolated, sdist, wheel, write_first_format


@pytest.fixture(scope="module")
def api():
    require_root()
    root = new_folder()
    java = [Path(os.environ["JAVA_HOME"], "bin/java"), "-XX:TieredStopAtLevel=1", "--enable-native-access=ALL-UNNAMED"]
    command = [*java, "-cp", f"{ROOT}/build/slotrun/lib/*", ROOT / "tests/support/Locking.java", PYTHON]
    with Index() as index:
        env = clean_env(isolated(root / "cache", UV_DEFAULT_INDEX=index.url, SLOTRUN_STATE_DIR=str(root / "state")))
        with subprocess.Popen(command, env=env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:

            def ask(verb, user, folder):
                print(verb, user, folder, file=driver.stdin, flush=True)
                return driver.stdout.readline().strip()

            ask.index, ask.cache = index, root / "cache/slotrun/packages"
            yield ask
    shutil.rmtree(root)


def step(folder, requirements, name, start="", files=None):
    source = start + HELPER_IMPORT + f"import {name}; set_output({name}.VERSION)"
    write_files(folder, {"main.py": source, "requirements.txt": requirements, **(files or {})})
    return folder


def test_a_lock_holds_a_file_and_a_header_to_their_hashes_for_every_user(api, folder):
    first = wheel("acme") | wheel("top", requires=["deep; extra == 'all'"]) | wheel("deep")
    api.index.files |= first
    assert api("lock", "ann", step(folder / "draft", "top[all]", "acme", header("acme"))) == "locked"
    lock = (folder / "draft/lock.txt").read_text()
    assert all(hashlib.sha256(content).hexdigest() in lock for content in first.values()) and "/" not in lock
    api.index.files |= wheel("acme", "2.0")
    release = (folder / "draft").rename(folder / "release")
    assert api("run", "bob", release) == '"1.0"'
    shutil.rmtree(api.cache)
    assert api("run", "bob", release) == '"1.0" after installing'
    shutil.rmtree(api.cache)
    api.index.files |= wheel("deep", files={"deep.py": "replaced = True"})
    assert "Hash mismatch" in api("run", "bob", release)
    assert (api("lock", "ann", release), api("run", "ann", release)) == ("locked", '"2.0"')


def test_a_lock_covers_urls_and_the_steps_own_files(api, folder):
    api.index.files |= wheel("linked") | wheel("mine", "9.0")
    named = f"linked @ http://{api.index.address}/wheels/linked-1.0-py3-none-any.whl\nmine\n"
    named += "./wheels/direct-1.0-py3-none-any.whl\nother @ ./wheels/other-1.0-py3-none-any.whl"
    step(folder / "draft", named, "mine", files=wheel("mine") | wheel("direct") | wheel("other"))
    assert api("lock", "ann", folder / "draft") == "locked"
    release = (folder / "draft").rename(folder / "release")
    assert api("run", "bob", release) == '"1.0" after installing'
    api.index.files |= wheel("linked", files={"linked.py": "replaced = True"})
    assert "Hash mismatch" in api("run", "cy", release)


def test_a_lock_holds_a_branch_to_its_commit(api, folder):
    def push(version):
        with tarfile.open(fileobj=io.BytesIO(*sdist("cloned", f"seen = {version!r}").values())) as archive:
            write_files(project, {Path(entry.name).name: archive.extractfile(entry).read() for entry in archive})
        for words in (
            "init -qb main",
            "add .",
            "-c user.name=test -c user.email=test commit -qm next",
            "update-server-info",
        ):
            subprocess.run(["git", *words.split()], cwd=project, check=True)
        for path in filter(Path.is_file, (project / ".git").rglob("*")):
            api.index.files[f"cloned.git/{path.relative_to(project / '.git')}"] = path.read_bytes()

    require(shutil.which("git"), "git on PATH")
    project = folder / "project"
    push("first")
    source = {"main.py": HELPER_IMPORT + "import cloned; set_output(cloned.SEEN)"}
    step(folder / "step", f"cloned @ git+http://{api.index.address}/cloned.git@main", "cloned", files=source)
    assert api("lock", "ann", folder / "step") == "locked"
    push("second")
    assert api("run", "bob", folder / "step") == '"first" after installing'


def test_what_cannot_be_met_is_told_from_an_outage(api, folder):
    api.index.files |= sdist("broken", "raise SystemExit('error sending request')") | wheel("signed")
    for requirement in ("missing", "broken", "signed==1.0 --hash=sha256:" + "0" * 64):
        assert api("lock", "ann", step(folder, requirement, "os")).startswith("PACKAGES "), requirement
    with Index() as away:
        step(folder, f"--extra-index-url {away.url}\nsigned", "signed")
        for away.status in (503, 429):
            assert api("lock", "ann", folder).startswith("OUTAGE ")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        step(folder, f"--extra-index-url http://127.0.0.1:{deaf.getsockname()[1]}/\nsigned", "signed")
        assert api("lock", "ann", folder).startswith("OUTAGE ")


@pytest.mark.parametrize("lock", ["acme==1.0\n", "# slotrun lock 1\n--no-index\n"])
def test_a_lock_holds_nothing_but_pins(api, folder, lock):
    assert api("run", "ann", step(folder, "acme", "acme", files={"lock.txt": lock})).startswith(
        "PACKAGES the packages' lock"
    )


@pytest.mark.parametrize(("name", "status"), [("kept", None), ("stranded", 503)])
def test_an_older_release_locks_to_what_it_had_installed(api, folder, name, status):
    files = {f"{name}.py": "VERSION = '1.0'", f"{name}-1.0.dist-info/METADATA": ""}
    write_first_format(api.cache, "ann", files, name, api.index.url)
    api.index.files |= wheel(name) | wheel(name, "2.0")
    api.index.status = status
    try:
        assert (api("keep", "ann", step(folder, name, name)), api("run", "ann", folder)) == ("locked", '"1.0"')
    finally:
        api.index.status = None
    assert ("--hash" in (folder / "lock.txt").read_text()) == (status is None)
    assert api("run", "bob", folder) == '"1.0" after installing'


def test_a_files_index_wins_over_the_operators_as_powershell_saves_it(api, folder):
    api.index.files |= wheel("placed", "9.0")
    with Index(wheel("placed", "2.0")) as own:
        step(folder, f"-i {api.index.url}\r\n--index-url {own.url}\r\nplaced\r\n".encode("utf-16"), "placed")
        assert api("run", "ann", folder) == '"2.0" after installing'


def test_what_an_older_release_took_from_another_index_stays_only_in_published_releases(api, folder):
    files = {"private.py": "VERSION = '9.0'", "private-9.0.dist-info/METADATA": ""}
    with Index(wheel("private", "2.0")) as own:
        for index, version in [(api.index, "9.0"), (own, "2.0")]:
            line = f"--index-url {index.url}"
            write_first_format(api.cache, "ann", files, "private", api.index.url, [line])
            assert api("run", "ann", step(folder, f"{line}\nprivate", "private")).startswith(f'"{version}"')
        assert api("keep", "ann", folder) == "locked"
        assert api("run", "ann", folder) == '"9.0"'


def test_one_hash_asks_for_all_and_the_remedy_gives_them(api, folder):
    files = wheel("hashed", requires=["needed"])
    api.index.files |= files | wheel("needed")
    digest = " --hash=sha256:" + hashlib.sha256(*files.values()).hexdigest()
    for verb, line in [("run", "needed --hash=sha256:" + "0" * 64), ("lock", "hashed==1.0" + digest)]:
        refusal = api(verb, "ann", step(folder, line, "needed"))
        assert refusal.startswith("PACKAGES ") and "uv pip compile --generate-hashes" in refusal
    remedy = [UV, "pip", "compile", "--generate-hashes", "--no-cache", "--python", PYTHON, "requirements.txt"]
    whole = subprocess.check_output(remedy, cwd=folder, env=isolated(folder, UV_DEFAULT_INDEX=api.index.url), text=True)
    step(folder, whole + "-c loose.txt", "needed", header("needed>=1"), {"loose.txt": "needed<2\nother<2"})
    assert api("run", "ann", folder) == '"1.0" after installing'


def test_only_binary_is_shared_and_gives_way_to_a_later_no_binary(api, folder):
    api.index.files |= wheel("either") | sdist("either", "")
    step(folder, "--only-binary :all:\neither", "either")
    assert [api("run", user, folder) for user in ("ann", "bob")] == ['"1.0" after installing', '"1.0"']
    step(folder, "--only-binary either --no-binary either\neither", "either")
    (folder / "main.py").write_text(HELPER_IMPORT + "import either; set_output(hasattr(either, 'SEEN'))")
    assert api("run", "ann", folder) == "true after installing"
