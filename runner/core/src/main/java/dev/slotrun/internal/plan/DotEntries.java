package dev.slotrun.internal.plan;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A script gets its folder unasked, and that may be a home, where the dot entries hold keys and logins. */
@TrustedPaths(LOOKS)
final class DotEntries {
    private DotEntries() {}

    /** Links are left out: one grants nothing by itself. */
    static List<Path> in(Path folder) {
        List<Path> found = new ArrayList<>();
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, ".*")) {
            for (Path entry : entries) {
                if (Files.isSymbolicLink(entry)) {
                    continue;
                }
                if (!entry.equals(folder.resolve(entry.getFileName().toString()))) {
                    throw new IOException(entry + ": its name is not UTF-8");
                }
                found.add(entry);
            }
        } catch (IOException error) {
            throw new RunnerException(
                    Reason.INVALID,
                    "cannot hide the dot entries beside the script (%s); move the script, or grant its folder"
                            .formatted(IoErrors.describe(error)),
                    error);
        }
        return found;
    }
}
