package dev.slotrun.graalpy;

import static dev.slotrun.graalpy.Steps.RUNNER;
import static dev.slotrun.graalpy.Steps.outputOf;
import static dev.slotrun.graalpy.Steps.step;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Command;
import dev.slotrun.Outcome;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GuardTest {
    private Path granted;
    private Path secret;

    @BeforeEach
    void makeFolders(@TempDir Path folder) throws IOException {
        granted = Files.createDirectory(folder.toRealPath().resolve("granted"));
        secret = Files.writeString(
                Files.createDirectory(folder.resolve("granted-not")).resolve("secret"), "secret");
    }

    private Command.Builder inGrant(String python) {
        return step(python).allowWrite(granted).workingDirectory(granted).input(secret.toString());
    }

    @Test
    void noPathLeadsToAnUngrantedSibling() throws IOException {
        Files.createSymbolicLink(granted.resolve("planted"), secret);
        assertThat(outputOf(inGrant("""
                        os.symlink("../granted-not", "up")
                        os.symlink(os.path.dirname(get_input()), "beside")
                        paths = [get_input(), "../granted-not/secret", "planted", "up/secret", "beside/secret"]
                        actions = [open, os.stat, lambda path: open(path, "r+")]
                        set_output([sorted({error_of(act, path) for path in paths for act in actions}), os.listdir("..")])
                        """))).isEqualTo("[[\"FileNotFoundError\"],[\"granted\"]]");
        assertThat(secret).hasContent("secret");
    }

    @Test
    void dotDotInALinksTargetStartsWhereTheLinksBeforeItLed() throws IOException {
        Files.createSymbolicLink(granted.resolve("up"), Path.of("link/.."));
        assertThat(outputOf(inGrant("""
                        os.makedirs("a/b")
                        os.symlink("a/b", "link")
                        os.symlink("loop", "loop")
                        open("up/made", "w").close()
                        set_output([sorted(os.listdir("a")), error_of(open, "loop")])
                        """))).isEqualTo("[[\"b\",\"made\"],\"OSError\"]");
    }

    @Test
    void theHelperTheInputAndTheStandardLibraryCannotBeWritten() {
        assertThat(outputOf(inGrant("""
                        import agentworks_output, errno, string
                        staged = os.environ["PYTHONPATH"]
                        files = [agentworks_output.__file__, staged + "/input.json", string.__file__]
                        changes = [os.remove, lambda p: open(p, "w"), lambda p: os.chmod(p, 0o777), lambda p: os.mkdir(p + "x")]
                        codes = []
                        for path in files:
                            open(path).read()
                            for change in [*changes, lambda _: open(sys.pycache_prefix + "/planted.pyc", "w")]:
                                try:
                                    change(path)
                                except OSError as error:
                                    codes.append(error.errno)
                        set_output(codes == ([errno.EACCES] * 4 + [errno.EROFS]) * 2 + [errno.EROFS] * 5 or codes)
                        """))).isEqualTo("true");
    }

    @Test
    void aBlockedPathStaysBlockedAndInPlace() throws IOException {
        Path blocked = Files.writeString(
                Files.createDirectory(granted.resolve("parent")).resolve("key"), "key");
        Path kept = Files.writeString(granted.resolve("kept"), "kept");
        assertThat(outputOf(inGrant("""
                        os.symlink("parent/key", "link")
                        open("new", "w").close()
                        errors = [error_of(open, "parent/key"), error_of(open, "link"), error_of(os.rename, "parent", "moved")]
                        errors += [error_of(open, "kept", "w"), error_of(os.replace, "new", "kept"), error_of(os.remove, "kept")]
                        set_output([errors.count(None), open("kept").read()])
                        """).block(blocked).blockWrite(kept))).isEqualTo("[0,\"kept\"]");
        assertThat(blocked).hasContent("key");
    }

    @Test
    void theStateFolderAndProcAreNeverShown() throws IOException {
        Path token = Files.writeString(Files.createDirectories(Steps.STATE).resolve("token"), "token");
        assertThat(outputOf(step("""
                        paths = [get_input(), "/proc/self/environ", f"/proc/{os.getpid()}/cmdline"]
                        set_output([error_of(open, path) for path in paths])
                        """)
                        .input(token.toString())
                        .allowRead(Steps.STATE.getParent())
                        .allowRead(Path.of("/proc"))))
                .isEqualTo("[\"PermissionError\",\"FileNotFoundError\",\"FileNotFoundError\"]");
    }

    @Test
    void aStepSeesOnlyTheRequestsEnvironment() {
        assertThat(RUNNER.run(step("set_output(sorted(os.environ))")
                                .env("ASKED", "1")
                                .build())
                        .requireOutput()
                        .as(String[].class))
                .containsExactlyInAnyOrder(("ASKED HOME LANG LC_ALL PATH PIP_BREAK_SYSTEM_PACKAGES PWD PYTHONPATH "
                                + "PYTHONUNBUFFERED SHELL STEP_OUTPUT_DIR TMPDIR USER")
                        .split(" ", -1));
    }

    /** The later case of each kind goes around the engine's own wording, to the context's settings. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
                    import java                                          | cannot reach the JVM's classes
                    sys.meta_path.pop(0); import java; java.type('java.lang.System') | host lookup is not allowed
                    import subprocess; subprocess.run(['true'])          | starts no processes; use the engine auto or cold
                    import posix; posix.system('true')                   | Process creation is not allowed
                    import socket; socket.socket()                       | has no sockets; use the engine auto or cold
                    import ctypes                                        | _ctypes is native code
                    import absent_package                                | sees none of CPython's packages
                    """)
    void theHostIsOutOfReach(String python, String words) {
        Outcome outcome = RUNNER.run(step(python).allowNetwork(true).build());
        assertThat(outcome.succeeded()).isFalse();
        assertThat(outcome.stderr().text()).contains(words);
    }

    @ParameterizedTest
    @CsvSource({"_core.cpython-311-x86_64-linux-gnu.so", "_core.so"})
    void aPackageWithNativeCodeNamesTheCpythonEngines(String library) throws IOException {
        Files.writeString(
                Files.createDirectory(granted.resolve("fast")).resolve("__init__.py"), "from ._core import go");
        Files.writeString(granted.resolve("fast").resolve(library), "");
        assertThat(RUNNER.run(inGrant("import fast")
                                .env("PYTHONPATH", granted.toString())
                                .build())
                        .stderr()
                        .text())
                .endsWith("ImportError: fast._core is native code, which the graalpy engine does not load; "
                        + "use the engine auto or cold, which run CPython\n");
    }
}
