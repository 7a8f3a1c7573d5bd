package dev.slotrun.spi;

import dev.slotrun.Command;
import dev.slotrun.Json;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.CommandSpec.Collect;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.FolderSink;
import java.nio.file.Path;

/** What only artifacts and Relays give a command, or take from it. */
public final class CommandFolders {
    private CommandFolders() {}

    /** Stages files as {@code artifact_path(id)}. */
    public static void load(Command.Builder command, String id, FileTree files) {
        Facades.inner(command).loads.put(id, files);
    }

    /** Hands a folder over once the command has succeeded. A relative path starts at the output folder. */
    public static void collect(Command.Builder command, Path folder, FolderSink sink) {
        if (folder.normalize().startsWith("..")) {
            throw new IllegalArgumentException("the folder to collect, " + folder + ", leaves the output folder");
        }
        Facades.inner(command).collect = new Collect(folder.normalize(), sink);
    }

    /** Lets it write a folder that outlasts it, as {@code STEP_STATE_DIR}. That may lie among the runs. */
    public static void keepState(Command.Builder command, Path folder) {
        Facades.inner(command).lastingFolder = folder;
        command.env("STEP_STATE_DIR", folder.toString());
    }

    /** Stages what {@code get_item()} returns. */
    public static void giveItem(Command.Builder command, Json item) {
        Facades.inner(command).item = item;
    }
}
