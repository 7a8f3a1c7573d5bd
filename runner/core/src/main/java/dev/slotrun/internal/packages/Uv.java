package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.Xdg;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;

/** Finds the uv program. */
@TrustedPaths(CALLERS)
final class Uv {
    private static final byte[] ELF = {0x7F, 'E', 'L', 'F'};
    private static final Path ROOTS_TOOLS = Path.of("/var/cache/slotrun");
    private static final String IN_TOOLS = "uv/bin/uv";

    private Uv() {}

    /** Its real path. */
    static Path find(Map<String, String> service) throws IOException {
        String chosen = service.getOrDefault("SLOTRUN_UV", "");
        Stream<Path> onPath = Arrays.stream(service.getOrDefault("PATH", "").split(":", -1))
                .filter(folder -> folder.startsWith("/"))
                .map(folder -> Path.of(folder, "uv"));
        return (chosen.isEmpty() ? Stream.concat(onPath, installed()) : Stream.of(Path.of(chosen)))
                .filter(Uv::isProgram)
                .findFirst()
                .orElseThrow(() -> new RunnerException(
                        Reason.UNAVAILABLE,
                        "packages need uv, and %s; install it with `python3 -m pip install --target %s uv`"
                                .formatted(
                                        chosen.isEmpty()
                                                ? "it is not on PATH"
                                                : "SLOTRUN_UV names " + chosen
                                                        + ", which is not that program; unset it",
                                        Xdg.cache().resolve("uv"))))
                .toRealPath();
    }

    /** The archive's own, and those that a checkout's build installed. */
    private static Stream<Path> installed() {
        Stream<Path> bundled =
                Stream.ofNullable(System.getProperty("slotrun.uv")).map(Path::of);
        Stream<Path> roots = Stream.of(ROOTS_TOOLS.resolve(IN_TOOLS)).filter(Uv::isRoots);
        return Stream.of(bundled, Stream.of(Xdg.cache().resolve(IN_TOOLS)), roots)
                .flatMap(places -> places);
    }

    /** Whoever could replace it would choose what every user's packages hold. */
    private static boolean isRoots(Path uv) {
        try {
            return FileStatus.of(ROOTS_TOOLS).uid() == 0 && FileStatus.of(uv).uid() == 0;
        } catch (IOException missing) {
            return false;
        }
    }

    /** A shim, such as pyenv's, would not find its way once confined. */
    private static boolean isProgram(Path file) {
        if (!Files.isRegularFile(file) || !Files.isExecutable(file)) {
            return false;
        }
        try (InputStream in = Files.newInputStream(file)) {
            return Arrays.equals(in.readNBytes(ELF.length), ELF);
        } catch (IOException unreadable) {
            return false;
        }
    }
}
