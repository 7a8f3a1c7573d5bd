package dev.slotrun;

import dev.slotrun.SlotDirectory.Slot;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.SlotRequest;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A command after every check, with nothing written yet.
 *
 * @param cwd null if the command starts in its own home
 * @param toPrepare write paths to make if they are missing
 * @param outputDir the caller's folder to collect from; null if there is none, or the runner makes a private one
 * @param sealedDir a folder inside a grant that is hidden, and is made if it is missing
 * @param persistentDir the write path named {@code .sandbox-cache}
 * @param covers blocked paths that need a placeholder if they are missing
 * @param copiesScript whether the command runs a {@link ScriptCopy}
 */
record Plan(
        Slot slot,
        @Nullable Path cwd,
        List<Grant> grants,
        Map<Path, Path> links,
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
        boolean copiesScript) {}
