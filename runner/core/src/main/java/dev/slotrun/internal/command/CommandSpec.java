package dev.slotrun.internal.command;

import dev.slotrun.Engine;
import dev.slotrun.Json;
import dev.slotrun.Limits;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.Grant;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.WorkTree;
import java.io.InputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link Command} holds.
 *
 * @param network null if it was left unsaid, which gives none
 */
public record CommandSpec(
        Program program,
        String user,
        @Nullable Path workingDirectory,
        @Nullable WorkTree work,
        Map<String, String> environment,
        @Nullable Json input,
        @Nullable Json item,
        @Nullable InputStream stdin,
        Map<String, Path> earlierOutputs,
        Output output,
        @Nullable Path lastingFolder,
        Map<String, FileTree> loads,
        @Nullable Collect collect,
        @Nullable Path requirements,
        List<String> packages,
        @Nullable String lock,
        List<Grant> ownGrants,
        List<Path> readPaths,
        List<Path> writePaths,
        List<Path> blockedPaths,
        List<Path> blockedWritePaths,
        boolean guarded,
        boolean joinsStreams,
        @Nullable LogCopy logCopy,
        boolean snapshotsDatabase,
        @Nullable Network network,
        Duration timeout,
        Limits limits,
        Engine engine) {

    /** The thing to run. */
    public sealed interface Program {
        record Script(Path file, List<String> arguments) implements Program {}

        record Source(String text, List<String> arguments) implements Program {}

        record Shell(String text) implements Program {}
    }

    /** Where {@code result.json} is written. */
    public sealed interface Output {
        record Private() implements Output {}

        record Folder(Path path) implements Output {}

        record FromEnvironment() implements Output {}
    }

    /** A file for both streams, or a folder to make one in. It is kept if they come to over {@code bytes}. */
    public record LogCopy(Path path, boolean isFolder, long bytes) {}

    /** A folder to hand over once the command has succeeded. */
    public record Collect(Path folder, FolderSink sink) {}
}
