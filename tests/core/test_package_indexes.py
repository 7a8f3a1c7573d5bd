"""Where packages come from, and who shares them. Every index here is the test's own, on loopback."""

import shutil

import pytest

from support import HELPER_IMPORT, Service, new_folder, require_root, slotrun, write_files
from support.wheels import Index, header, isolated, sdist, wheel

INSTALLING = "[packages] installing"


@pytest.fixture(scope="module")
def served():
    require_root()
    root = new_folder()
    write_files(root, {"slots.json": '{"slots": {"first": "ann", "second": "bob"}}'})
    with Index() as index, Index(wheel("inhouse", "8.0")) as links:
        env = isolated(root / "cache", UV_DEFAULT_INDEX=index.url, UV_INDEX_STRATEGY="unsafe-best-match")
        with Service(
            "--slots-file", root / "slots.json", env=env | {"UV_FIND_LINKS": f"http://{links.address}/all"}
        ) as service:
            service.index, service.cache = index, root / "cache/slotrun/packages"
            yield service
    shutil.rmtree(root)


def run(service, start, value="sys.prefix", files=None, user="ann"):
    source = f"{start}{HELPER_IMPORT}import sys\nset_output({value})"
    return service.execute(service.workspace({"main.py": source, **(files or {})}), user=user)


def test_users_share_wheels_of_the_operators_index(served):
    served.index.files |= wheel("common") | sdist("common", "raise SystemExit('built')")
    first = run(served, header("common"))
    served.index.logins.clear()
    second = run(served, header("common"), user="bob")
    assert first.output == second.output and INSTALLING in first.data["stderr"]
    assert (second.data["stderr"], served.index.logins) == ("", [])


def test_what_users_share_is_installed_under_no_users_uid(served):
    uids = {run(served, "import os\n", "os.getuid()", user=user).output for user in ("ann", "bob")}

    class Slow(dict):
        def get(self, *arguments):
            owners.update(path.stat().st_uid for path in served.cache.glob("*/*/written/cache"))
            return super().get(*arguments)

    owners, served.index.files = set(), Slow(served.index.files | wheel("watched"))
    assert run(served, header("watched")).output
    served.index.files = dict(served.index.files)
    assert len(owners) == 1 and not owners & {0, *uids}


def test_nothing_is_shared_that_a_user_had_a_hand_in(served):
    served.index.files |= wheel("plain")
    url = f"http://{served.index.address}"
    for start, files in [
        (header("plain"), wheel("plain")),
        (header(f"plain @ {url}/wheels/plain-1.0-py3-none-any.whl"), None),
        (header("plain", more=f"[tool.uv]\nextra-index-url = ['{url}/simple']"), None),
        (header("plain", more=f"[tool.uv]\nfind-links = ['{url}/all']"), None),
    ]:
        folder = served.workspace(
            {"main.py": f"{start}{HELPER_IMPORT}import sys; set_output(sys.prefix)", **(files or {})}
        )
        assert served.execute(folder, user="ann").output != served.execute(folder, user="bob").output, start


def test_a_newer_source_distribution_is_built_for_each_user_and_not_passed_over(served):
    served.index.files |= wheel("built", "0.5") | sdist("built", "seen = os.getuid()")
    for user in ("ann", "bob"):
        assert (
            run(served, header("built") + "import built, os\n", "built.SEEN == os.getuid()", user=user).output is True
        )


@pytest.mark.parametrize("versions", [["1.0"], ["0.5", "1.0"]])
def test_a_steps_own_wheel_wins_over_every_index(served, versions):
    served.index.files |= wheel("inhouse", "9.0")
    files = {name: content for version in versions for name, content in wheel("inhouse", version).items()}
    assert run(served, header("inhouse") + "import inhouse\n", "inhouse.VERSION", files).output == "1.0"


def test_an_outage_is_not_the_requests_fault(served):
    served.index.files |= wheel("later")
    served.index.status = 503
    reply = run(served, header("later"))
    served.index.status = None
    assert reply.status == 503 and "index is not answering" in reply.json["error"], reply.raw
    assert run(served, header("later")).output


def cli(folder, start, **env):
    write_files(folder / "step", {"main.py": start + HELPER_IMPORT + "import greet; set_output(greet.VERSION)"})
    flags = ["run", folder / "step/main.py", "--allow-host", "127.0.0.1"]
    return slotrun(*flags, state=folder / "state", env=isolated(folder / "cache", **env))


def test_an_indexs_password_goes_to_no_other_port_and_no_package(folder):
    hook = {
        "greet.py": "VERSION = '1.0'",
        "greet.pth": "import os; 'PYC_INVALIDATION_MODE' in os.environ and os._exit(9)",
    }
    files = wheel("greet", files=hook) | sdist("built", "")
    with Index(files, login="me:p@ss word") as index, Index(login="other") as stranger:
        env = {"UV_DEFAULT_INDEX": index.url.replace("//", "//me:p%40ss%20word@")}
        assert cli(folder, header("greet"), **env).stdout == '"1.0"\n'
        built = cli(folder, header("built"), **env)
        cli(folder, header("greet", more=f"[tool.uv]\nextra-index-url = ['{stranger.url}']"), **env)
    assert built.returncode == 125 and "SLOTRUN_TRUST_BUILDS" in built.stderr and "p%40ss" not in built.stderr
    assert set(stranger.logins) == {None}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pip/pip.conf", "\ufeff# für alle\r\n[global]\r\nindex-url =\r\n    http://me:pass@{}/simple\r\n"),
        ("uv/uv.toml", '[[index]]\nname = "house"\nurl = "http://me:pass@{}/simple"\ndefault = true\n'),
    ],
)
def test_the_hosts_own_settings_name_the_index(folder, file, text):
    chosen = {"PIP_CONFIG_FILE" if "pip" in file else "UV_CONFIG_FILE": str(folder / file)}
    # Should the file be ignored, the public index must not be asked.
    with Index(wheel("greet", "4.0"), login="me:pass") as index:
        write_files(folder, {file: text.format(index.address)})
        done = cli(folder, header("greet"), **chosen, HTTPS_PROXY=f"http://{index.address}")
    assert done.stdout == '"4.0"\n', done.stderr
