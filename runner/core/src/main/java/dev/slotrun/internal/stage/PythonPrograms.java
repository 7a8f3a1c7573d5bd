package dev.slotrun.internal.stage;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.command.PlainCall;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.SlotRequest.Call;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which words name a command's interpreter, and which program each of them starts. */
final class PythonPrograms {
    static final Path SHELL = Path.of("/bin/sh");

    private final LauncherInfo host;
    private final @Nullable Environment packages;
    private final @Nullable Path aliases;

    private PythonPrograms(LauncherInfo host, @Nullable Environment packages, @Nullable Path aliases) {
        this.host = host;
        this.packages = packages;
        this.aliases = aliases;
    }

    /** The usual names that the configured Python's folder lacks are in a command's own root, or else linked in the run area. */
    @TrustedPaths(OWN)
    static PythonPrograms of(
            LauncherInfo host, @Nullable Environment packages, @Nullable Path runArea, boolean hasOwnRoot)
            throws IOException {
        if (packages != null || runArea == null || host.pythonNames().containsAll(LauncherInfo.USUAL_PYTHONS)) {
            return new PythonPrograms(host, packages, null);
        }
        if (hasOwnRoot) {
            return new PythonPrograms(host, null, host.home().resolveSibling("bin"));
        }
        Path aliases = runArea.resolve("bin");
        List<String> missing = new ArrayList<>(LauncherInfo.USUAL_PYTHONS);
        missing.removeAll(host.pythonNames());
        for (String name : missing) {
            if (!Files.isSymbolicLink(aliases.resolve(name))) {
                link(aliases, name, host.python());
            }
        }
        return new PythonPrograms(host, null, aliases);
    }

    /** A folder that the command must be granted for its {@link #searchPath} to work. */
    Optional<Path> aliases() {
        return Optional.ofNullable(aliases);
    }

    /** What leads {@code PATH}, before the packages put their own folder first. */
    String searchPath() {
        String own = Objects.requireNonNull(host.python().getParent()).toString();
        return aliases == null ? own : aliases + ":" + own;
    }

    Call script(Path script, List<String> arguments) {
        Path python = packages == null ? host.python() : packages.python();
        Stream<String> start = Stream.of(python.toString(), script.toString());
        return new Call(python, Stream.concat(start, arguments.stream()).toList());
    }

    /** Both engines run plain calls with no shell, so that no shell's remarks on a signal can tell them apart. */
    List<Call> line(String text, boolean hasOwnPath) {
        List<List<String>> named = PlainCall.split(text).orElse(List.of());
        List<List<String>> commands = named.stream().map(this::withPackages).toList();
        List<Call> calls = new ArrayList<>();
        for (int at = 0; at < named.size(); at++) {
            String word = named.get(at).getFirst();
            if (host.isPython(word) && (word.startsWith("/") || packages != null || !hasOwnPath)) {
                calls.add(new Call(program(nameOf(word)), commands.get(at)));
            }
        }
        if (!calls.isEmpty() && calls.size() == named.size()) {
            return calls;
        }
        return List.of(
                new Call(SHELL, List.of(SHELL.toString(), "-c", commands.equals(named) ? text : quoted(commands))));
    }

    /** A call of the configured Python by its path asks for the script's packages as much as any other. */
    private List<String> withPackages(List<String> words) {
        String word = words.getFirst();
        if (packages == null || !word.startsWith("/") || !host.isPython(word)) {
            return words;
        }
        List<String> moved = new ArrayList<>(words);
        moved.set(0, program(nameOf(word)).toString());
        return moved;
    }

    private Path program(String name) {
        if (packages != null) {
            return packages.python().resolveSibling(name);
        }
        return aliases == null || host.pythonNames().contains(name)
                ? host.python().resolveSibling(name)
                : aliases.resolve(name);
    }

    /** An assignment such as {@code A=b} must stay unquoted up to its sign, to stay one. */
    private static String quoted(List<List<String>> commands) {
        return commands.stream()
                .map(words -> words.stream()
                        .map(word -> ("'" + word.replace("'", "'\\''") + "'").replaceFirst("^'(\\w+=)", "$1'"))
                        .collect(Collectors.joining(" ")))
                .collect(Collectors.joining(" && "));
    }

    private static String nameOf(String word) {
        return word.substring(word.lastIndexOf('/') + 1);
    }

    @TrustedPaths(OWN)
    private static void link(Path folder, String name, Path python) throws IOException {
        Files.setPosixFilePermissions(Files.createDirectories(folder), PosixFilePermissions.fromString("rwxr-xr-x"));
        try {
            Files.createSymbolicLink(folder.resolve(name), python);
        } catch (FileAlreadyExistsException made) {
            // By another command, just now.
        }
    }
}
