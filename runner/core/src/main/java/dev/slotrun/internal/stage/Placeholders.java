package dev.slotrun.internal.stage;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * Only what exists can be covered. So while a command could make a blocked path, an empty file lies there, or an empty
 * folder if the name has no dot. It goes with its last command, unless somebody has used it. Thread-safe.
 */
public final class Placeholders {
    private final Map<Path, Placeholder> held = new HashMap<>();

    private static final class Placeholder {
        final FileStatus asMade;
        int commands;

        Placeholder(FileStatus asMade) {
            this.asMade = asMade;
        }
    }

    /** Something lies at the path until the answer is closed. {@code prepare} gets all that is made. */
    @TrustedPaths(LOOKS)
    synchronized Closeable hold(Path path, Descriptor.Action prepare) throws IOException {
        if (!Files.exists(path, NOFOLLOW_LINKS)) {
            make(path, prepare);
        }
        return join(path);
    }

    /** Makes nothing. Another command's placeholder there stays until the answer is closed. */
    synchronized Closeable join(Path path) {
        Placeholder placeholder = held.get(path);
        if (placeholder == null) {
            return () -> {};
        }
        placeholder.commands++;
        return () -> release(path, placeholder);
    }

    /** A command is about to write there, so what lies at or above the path stays. */
    synchronized void keep(Path writePath) {
        held.keySet().removeIf(writePath::startsWith);
    }

    @TrustedPaths(HELD)
    private void make(Path path, Descriptor.Action prepare) throws IOException {
        String name = path.getFileName().toString();
        try (Descriptor folder = Descriptor.makeFolders(Objects.requireNonNull(path.getParent()), prepare)) {
            if (name.contains(".")) {
                Files.createFile(folder.path().resolve(name));
            } else {
                Files.createDirectory(folder.path().resolve(name));
            }
            try (Descriptor made = folder.child(name)) {
                prepare.accept(made);
                held.put(path, new Placeholder(made.status()));
            }
        } catch (FileAlreadyExistsException madeMeanwhile) {
            // It is somebody's, and is covered as it is.
        } catch (IOException error) {
            throw new IOException(
                    "the blocked path %s is missing, and nothing can be put there to cover; make it, or block its folder"
                            .formatted(path),
                    error);
        }
    }

    private synchronized void release(Path path, Placeholder placeholder) {
        if (--placeholder.commands > 0 || !held.remove(path, placeholder)) {
            return;
        }
        try (Descriptor folder = Descriptor.open(Objects.requireNonNull(path.getParent()));
                Descriptor now = folder.child(path.getFileName().toString())) {
            if (now.status().equals(placeholder.asMade)) {
                folder.remove(path.getFileName().toString());
            }
        } catch (IOException usedOrGone) {
            // It is no placeholder any more.
        }
    }
}
