package dev.slotrun.internal.command;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Engine;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UserId;
import dev.slotrun.internal.command.CommandSpec.Output;
import dev.slotrun.internal.command.CommandSpec.Program;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What is wrong with a command on any host and any engine. */
public final class CommandChecks {
    // The kernel's limits on a new program. A warm step has to meet them too, or the engines would differ.
    private static final int MAX_STRING_BYTES = 128 * 1024 - 1;
    private static final int MAX_TOTAL_BYTES = 1536 * 1024;
    private static final int MAX_PATHS = 1000;
    private static final int MAX_NAMES = 16_000;
    private static final int MAX_NAME_BYTES = 255;

    private long total;

    private CommandChecks() {}

    public static void requireUser(String id) {
        if (!UserId.isValid(id)) {
            throw invalid("the user id must be 1 to 128 letters, digits, _ or -");
        }
    }

    public static void require(CommandSpec command, int maxInputBytes) {
        requireUser(command.user());
        if (command.work() != null
                && (command.engine() == Engine.GRAALPY || !(command.output() instanceof Output.Private))) {
            throw invalid("a working folder of its own takes CPython and the private output folder; leave one out");
        }
        CommandChecks strings = new CommandChecks();
        switch (command.program()) {
            case Program.Script script -> {
                requireReadable(script.file());
                script.arguments().forEach(argument -> strings.add("an argument", argument));
            }
            case Program.Shell shell -> strings.add("the command", shell.text());
            case Program.Source source -> {
                if (!UTF_8.newEncoder().canEncode(source.text())) {
                    throw invalid(
                            "the source holds half of a surrogate pair, which is not text; write it as an escape");
                }
                source.arguments().forEach(argument -> strings.add("an argument", argument));
            }
        }
        command.environment().forEach((name, value) -> {
            if (name.isEmpty() || name.contains("=")) {
                throw invalid("'%.80s' cannot name a variable; it is empty or holds =".formatted(name));
            }
            strings.add("the variable " + name.substring(0, Math.min(name.length(), 80)), name + "=" + value);
        });
        List<Path> paths = Stream.of(
                        command.readPaths(), command.writePaths(), command.blockedPaths(), command.blockedWritePaths())
                .flatMap(List::stream)
                .toList();
        paths.forEach(CommandChecks::requireNameable);
        if (paths.stream().mapToInt(Path::getNameCount).sum() > MAX_NAMES) {
            throw invalid("the guard's paths have over %d names together, the limit".formatted(MAX_NAMES));
        }
        if (paths.size() > MAX_PATHS) {
            throw invalid("the guard has over %d paths, the limit; grant their common folder".formatted(MAX_PATHS));
        }
        if (command.input() != null && command.input().size() > maxInputBytes) {
            throw invalid("the input is %d bytes, over the limit of %d; pass large data as files"
                    .formatted(command.input().size(), maxInputBytes));
        }
    }

    private void add(String subject, String text) {
        if (text.indexOf('\0') >= 0) {
            throw invalid(subject + " holds a NUL character, which no program can be given; remove it");
        }
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw invalid(subject + " holds half of a surrogate pair, which is not text; remove it");
        }
        int bytes = text.getBytes(UTF_8).length;
        if (bytes > MAX_STRING_BYTES) {
            throw invalid("%s is %d bytes, over the kernel's limit of %d (128 KiB); pass it in a file"
                    .formatted(subject, bytes, MAX_STRING_BYTES));
        }
        total += bytes + 1 + Long.BYTES;
        if (total > MAX_TOTAL_BYTES) {
            throw invalid("the command and its variables are over the limit of %d bytes together; pass data in files"
                    .formatted(MAX_TOTAL_BYTES));
        }
    }

    private static void requireNameable(Path path) {
        for (Path name : path) {
            if (name.toString().getBytes(UTF_8).length > MAX_NAME_BYTES) {
                throw invalid("the name %.40s... is over the limit of %d bytes".formatted(name, MAX_NAME_BYTES));
            }
        }
    }

    @TrustedPaths(LOOKS)
    private static void requireReadable(Path script) {
        if (!Files.exists(script)) {
            throw invalid("the script %s does not exist; check the path".formatted(script));
        }
        if (!Files.isRegularFile(script)) {
            throw invalid("the script %s is not a file; name the .py file itself".formatted(script));
        }
        if (!Files.isReadable(script)) {
            throw invalid("the script %s cannot be read; check its mode".formatted(script));
        }
    }

    private static RunnerException invalid(String message) {
        return new RunnerException(Reason.INVALID, message);
    }
}
