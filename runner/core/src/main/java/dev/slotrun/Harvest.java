package dev.slotrun;

import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.LeftFolder;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The folder to collect after a successful command.
 *
 * @param grant the write path that holds it, or null for the private output folder
 * @param below the way from there
 */
record Harvest(@Nullable Path grant, Path below, FolderSink sink) {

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

    /** Call once the command's whole process tree is dead. Answers with the reason if the folder was refused. */
    Optional<String> collect(@Nullable Path outputDir, Writer writer, Reopener reopener) {
        Path top = grant != null ? grant : Objects.requireNonNull(outputDir);
        Path folder = top.resolve(below.toString()).normalize();
        try {
            sink.accept(new LeftFolder(top, folder, writer, reopener));
            return Optional.empty();
        } catch (IOException refused) {
            return Optional.of("the folder %s was not collected: %s"
                    .formatted(grant == null ? "'" + below + "'" : folder, IoErrors.describe(refused)));
        }
    }
}
