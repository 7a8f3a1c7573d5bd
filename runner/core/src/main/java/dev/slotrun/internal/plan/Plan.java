package dev.slotrun.internal.plan;

import dev.slotrun.Limits;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.SlotDirectory.Slot;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.SlotRequest;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A command after every check, with nothing written yet.
 *
 * @param resolver has followed the links on the way to its paths, and remembers what it saw
 * @param cwd null if the command starts in its own home
 * @param toPrepare write paths to make if they are missing
 * @param outputDir the caller's folder to collect from; null if there is none, or the runner makes a private one
 * @param sealedDir a folder inside a grant that is hidden, and is made if it is missing
 * @param persistentDir the write path named {@code .sandbox-cache}
 * @param covers blocked paths that need a placeholder if they are missing
 * @param logCopy with its real path
 * @param scriptToCopy the script's real path, if the command runs a {@link ScriptCopy}
 */
public record Plan(
        CommandSpec command,
        PathResolver resolver,
        Slot slot,
        @Nullable Path cwd,
        List<Grant> grants,
        List<Path> toPrepare,
        @Nullable Path outputDir,
        @Nullable Path persistentDir,
        @Nullable Path sealedDir,
        List<Path> covers,
        List<SlotRequest.Block> watched,
        List<String> unenforcedBlocks,
        Limits limits,
        Network network,
        @Nullable Harvest harvest,
        @Nullable Path scriptToCopy,
        CommandSpec.@Nullable LogCopy logCopy,
        @Nullable Snapshot snapshot) {}
