package dev.slotrun.staging.internal.results;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.PORTABLE;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.Collected.Refused;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** What is refused as a result, and in which words, on every file system. */
final class ResultRules {
    static final Collected DISPUTED = new Refused("result.json may be the work of another command that used this "
            + "folder at the same time; give each command its own STEP_OUTPUT_DIR");

    private ResultRules() {}

    static Optional<Collected> refusalOf(FileStatus file, FileStatus folder, Writer writer) {
        if (!file.isFile()) {
            return Optional.of(new Refused("result.json is %s; write a regular file".formatted(file.kind())));
        }
        boolean owns = file.uid() == writer.uid() || (writer.asOwner() && file.uid() == folder.uid());
        return file.allows(FileStatus.READ, owns, writer.gid())
                ? Optional.empty()
                : Optional.of(
                        new Refused("result.json is a file that the command could not read itself; write a new one"));
    }

    static Collected folderChanged(Path folder) {
        return new Refused("the output folder %s was removed or replaced; leave it in place".formatted(folder));
    }

    static Collected unreadable(Path folder, IOException error) {
        return new Refused(
                error instanceof AccessDeniedException
                        ? "the service cannot read result.json in %s; leave its modes alone".formatted(folder)
                        : "cannot read result.json in %s: %s".formatted(folder, error.getMessage()));
    }

    @TrustedPaths({HELD, PORTABLE})
    static void removeDrafts(Path folder, Writer writer) {
        if (!Files.isDirectory(folder)) {
            return;
        }
        try (DirectoryStream<Path> drafts = Files.newDirectoryStream(folder, ".result-" + writer.id() + "-*")) {
            for (Path draft : drafts) {
                Files.deleteIfExists(draft);
            }
        } catch (IOException closed) {
            // The folder is the caller's, and the command closed it to the service.
        }
    }
}
