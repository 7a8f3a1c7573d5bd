"""A kernel that is too old runs nothing, and says what to do."""

from support import ROOT, slotrun, write_files


def test_a_step_is_refused_with_the_remedy(folder):
    write_files(folder, {"main.py": "print('ran')"})
    done = slotrun("run", folder / "main.py", state=folder / "state", timeout=900)
    assert (done.returncode, "ran" in done.stderr.split()) == (125, False) and "Linux 5.13" in done.stderr, done.stderr


def test_doctor_names_what_is_missing(folder):
    doctor = slotrun("doctor", state=folder, timeout=900)
    assert doctor.returncode == 125 and "MISSING  files" in doctor.stdout, doctor.stdout + doctor.stderr


def test_graalpy_still_runs(folder):
    done = slotrun("run", "--engine", "graalpy", ROOT / "examples/hello/main.py", state=folder, timeout=1500)
    assert done.stdout == '{"greeting":"Hello, stranger!"}\n', done.stderr
