package dev.slotrun.internal.packages;

import dev.slotrun.Command;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.Report;
import dev.slotrun.spi.Grant;
import dev.slotrun.staging.FolderSink;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Runs the installer's commands, in the turn of the command that needs them. */
public interface Confinement {
    /** Installs what users share. No caller can give such a name, so its slot runs no user's command. */
    String INSTALLER = "(installer)";
    /** Runs shared packages' own code to fill their caches, apart from the installer, which runs none. */
    String PREPARER = "(preparer)";

    /** {@code grants} are the runner's own folders, which no caller could grant. */
    Report run(String user, Command.Builder command, List<Grant> grants);

    /** A folder that a command of that user left inside a write grant. */
    FolderSink.Source left(String user, Path grant, Path folder);

    /** Removes a tree in which commands have written. */
    void remove(Path tree) throws IOException;

    /** False if no uid is left for the two users above. */
    boolean hasOwnSlots();

    /** What an index or a URL that the requirements name is held to. */
    Network network();

    boolean isCancelled();
}
