"""examples/embed, built as any other project would be: against installed artifacts."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import JAVA_OPTIONS, ROOT, clean_env, require

EXAMPLE = ROOT / "examples/embed"


def maven(folder, repository, *goals):
    command = ["mvn", "-B", "-q", f"-Dmaven.repo.local={repository}", *goals]
    env = clean_env({"JDK_JAVA_OPTIONS": f"{JAVA_OPTIONS} -XX:+UseSerialGC"})
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository_without_slotrun(folder):
    """Shares the user's downloads through links, so that nothing of Slotrun is installed there or taken from there."""
    usual = Path.home() / ".m2/repository"
    (folder / "dev").mkdir(parents=True)
    for entry in [*usual.glob("*"), *usual.glob("dev/*")]:
        if entry.relative_to(usual).as_posix() not in ("dev", "dev/slotrun"):
            (folder / entry.relative_to(usual)).symlink_to(entry)
    return folder


@pytest.mark.slow
def test_the_example_builds_and_runs(folder):
    require((ROOT / "runner/graalpy/target/classes").exists(), "the classes that a build leaves")
    repository = repository_without_slotrun(folder / "repository")
    # The Java tests are running on those classes, so they are packed as they are.
    as_built = ["-Dmaven.main.skip", "-Dmaven.resources.skip", "-Dmaven.test.skip"]
    maven(ROOT, repository, "install", *as_built, "-pl", "runner/graalpy", "-am")
    project = shutil.copytree(EXAMPLE, folder / "embed", ignore=shutil.ignore_patterns("target"))
    assert "Invoice[customer=Corner Shop, total=2249]" in maven(project, repository, "compile", "exec:exec")


def test_the_readme_shows_lines_of_the_example():
    shown = (ROOT / "README.md").read_text().partition("```java\n")[2].partition("```")[0].splitlines()
    source = [line.strip() for line in (EXAMPLE / "src/main/java/example/Embed.java").read_text().splitlines()]
    assert shown and [line for line in shown if line.strip() not in source] == []
