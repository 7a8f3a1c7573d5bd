package dev.slotrun.internal.launcher;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Finds the real interpreter behind a name, which may be a shim such as pyenv's. */
@TrustedPaths(CALLERS)
final class PythonFinder {
    private static final byte[] ELF = {0x7F, 'E', 'L', 'F'};
    private static final String QUESTION =
            "import sys, ctypes; assert sys.version_info >= (3, 9), 'it is Python ' + sys.version.split()[0]; "
                    + "print('\\n=' + sys.executable)";

    private PythonFinder() {}

    /** A program that is plainly Python is not run here: the launcher's start is its test. */
    static Path find(Path name) {
        Path program = name.getNameCount() == 1 && !name.isAbsolute() ? onPath(name) : name.toAbsolutePath();
        try (InputStream in = Files.newInputStream(program)) {
            boolean plain = Arrays.equals(in.readNBytes(ELF.length), ELF)
                    && program.toRealPath().getFileName().toString().startsWith("python");
            return plain ? program.normalize() : ask(program);
        } catch (IOException error) {
            throw unusable(program, IoErrors.describe(error));
        }
    }

    /** Runs the program to learn its own path, or why it will not do. */
    static Path ask(Path program) {
        try {
            Process process = new ProcessBuilder(program.toString(), "-E", "-c", QUESTION)
                    .redirectErrorStream(true)
                    .start();
            process.getOutputStream().close();
            CompletableFuture.delayedExecutor(20, TimeUnit.SECONDS).execute(process::destroyForcibly);
            List<String> answer;
            try (InputStream out = process.getInputStream()) {
                answer = new String(out.readNBytes(1 << 16), UTF_8).lines().toList();
            }
            String last = answer.isEmpty() ? "it gave no answer" : answer.getLast();
            if (!last.startsWith("=/")) {
                throw unusable(program, last.replace("AssertionError: ", ""));
            }
            return Path.of(last.substring(1));
        } catch (IOException error) {
            throw unusable(program, "it cannot be run");
        }
    }

    private static Path onPath(Path name) {
        return Arrays.stream(Objects.toString(System.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
                        .split(":", -1))
                .map(folder -> Path.of(folder).resolve(name).toAbsolutePath())
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst()
                .orElseThrow(() -> unusable(name, "it is not on PATH"));
    }

    private static RunnerException unusable(Path program, String why) {
        return new RunnerException(
                Reason.UNAVAILABLE,
                "cannot use %s as Python (%s); install CPython 3.9 or later, name one with --python, or use --engine graalpy, which needs none"
                        .formatted(program, why));
    }
}
