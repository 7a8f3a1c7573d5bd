package dev.slotrun.internal.plan;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.staging.FolderSink;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The folder to collect after a successful command.
 *
 * @param grant the write path that holds it, or null for the private output folder
 * @param below the way from there
 */
public record Harvest(@Nullable Path grant, Path below, FolderSink sink) {

    /** Plans a folder that has no link in its path. It must hold nothing that is hidden from the command. */
    static Harvest within(List<Path> writePaths, List<Path> hidden, Path folder, FolderSink sink) {
        Path grant = writePaths.stream()
                .filter(folder::startsWith)
                .max(Comparator.comparingInt(Path::getNameCount))
                .orElseThrow(
                        () -> refusal(folder, "lies in no write path; grant it, or name one that the command writes"));
        for (Path secret : hidden) {
            if (secret.startsWith(folder)) {
                throw refusal(folder, "holds " + secret + ", which is blocked; name a narrower one");
            }
        }
        return new Harvest(grant, grant.relativize(folder), sink);
    }

    static RunnerException refusal(Path folder, String problem) {
        return new RunnerException(Reason.INVALID, "the folder to collect, %s, %s".formatted(folder, problem));
    }
}
