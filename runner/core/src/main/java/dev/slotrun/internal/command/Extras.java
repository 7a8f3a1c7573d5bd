package dev.slotrun.internal.command;

import dev.slotrun.Json;
import dev.slotrun.internal.command.CommandSpec.Collect;
import dev.slotrun.spi.Grant;
import dev.slotrun.staging.FileTree;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What only Slotrun's own code adds to a command that is being built. */
public final class Extras {
    public final Map<String, FileTree> loads = new LinkedHashMap<>();
    public @Nullable Collect collect;
    public @Nullable Json item;
    public @Nullable InputStream stdin;
    public @Nullable Path lastingFolder;

    /** For the runner's own commands: these are given as they are, without a plan's checks. */
    public final List<Grant> ownGrants = new ArrayList<>();
}
