package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;

/** Makes, moves and removes files for a step. Every check of a mode is made on an open descriptor. */
@TrustedPaths(HELD)
record Changes(Mounts mounts) {
    /** GraalPy drops the mode of mkdir, so every folder gets the one that a step's umask gives. */
    private static final int FOLDER_MODE = 0770;

    private static final String NOT_PERMITTED = "Operation not permitted";

    FileChannel createFile(Place place, Set<OpenOption> options, int mode) throws IOException {
        Set<OpenOption> exclusive = new HashSet<>(options);
        exclusive.add(CREATE_NEW);
        try (Descriptor folder = folderForNew(place)) {
            FileChannel channel = FileChannel.open(folder.path().resolve(place.fileName()), exclusive);
            try {
                handOver(place, folder, mode);
                return channel;
            } catch (IOException | RuntimeException error) {
                channel.close();
                throw error;
            }
        }
    }

    void createFolder(Place place) throws IOException {
        try (Descriptor folder = folderForNew(place)) {
            Files.createDirectory(folder.path().resolve(place.fileName()));
            handOver(place, folder, FOLDER_MODE);
        }
    }

    void createLink(Place place, Path target) throws IOException {
        try (Descriptor folder = folderForNew(place)) {
            if (!place.identity().mayLink()) {
                throw Place.failure(place.name(), NOT_PERMITTED);
            }
            Path link = folder.path().resolve(place.fileName());
            Files.createSymbolicLink(link, link.getFileSystem().getPath(target.toString()));
            handOver(place, folder, 0);
        }
    }

    void remove(Place place) throws IOException {
        try (Descriptor folder = folderToRemoveFrom(place.existing())) {
            Files.delete(folder.path().resolve(place.fileName()));
        }
    }

    void move(Place from, Place to) throws IOException {
        if (!Objects.equals(from.existing().visible().mount(), to.visible().mount())
                && !mounts.isPinned(from.name())
                && !mounts.isPinned(to.name())) {
            throw Place.failure(from.name(), "Invalid cross-device link");
        }
        try (Descriptor source = folderToRemoveFrom(from);
                Descriptor target = to.exists() ? folderToRemoveFrom(to) : folderForNew(to)) {
            to.require(!mounts.isPinned(to.name()));
            syncIfDraft(from);
            Files.move(
                    source.path().resolve(from.fileName()),
                    target.path().resolve(to.fileName()),
                    ATOMIC_MOVE,
                    REPLACE_EXISTING);
        }
    }

    void setAttribute(Place place, String attribute, Object value) throws IOException {
        try (Descriptor file = place.existing().writable().open()) {
            FileStatus status = file.status();
            Identity identity = place.identity();
            String name = attribute.substring(attribute.indexOf(':') + 1);
            boolean plain = status.isFile() || status.isFolder();
            if (plain && name.equals("permissions") && value instanceof Set<?> named && identity.owns(status)) {
                identity.setMode(file, Identity.modeOf(named));
            } else if (plain && value instanceof FileTime && identity.may(Identity.WRITE, status)) {
                Files.setAttribute(file.path(), name, value);
            } else {
                throw Place.failure(place.name(), NOT_PERMITTED);
            }
        }
    }

    private Descriptor folderForNew(Place place) throws IOException {
        if (place.exists()) {
            throw new FileAlreadyExistsException(place.name().toString());
        }
        Descriptor folder = place.writable().openFolderAbove();
        try {
            place.require(place.identity().may(Identity.WRITE | Identity.ENTER, folder.status()));
            return folder;
        } catch (IOException | RuntimeException error) {
            folder.close();
            throw error;
        }
    }

    private Descriptor folderToRemoveFrom(Place place) throws IOException {
        if (mounts.isPinned(place.name())) {
            throw Place.failure(place.name(), "Device or resource busy");
        }
        Descriptor folder = place.writable().openFolderAbove();
        try {
            place.require(place.identity().mayRemove(Objects.requireNonNull(place.status()), folder.status()));
            return folder;
        } catch (IOException | RuntimeException error) {
            folder.close();
            throw error;
        }
    }

    /** Another command may have renamed something of the service's to this name, so only what is empty is given. */
    private static void handOver(Place place, Descriptor folder, int mode) throws IOException {
        try (Descriptor made = folder.child(place.fileName())) {
            FileStatus status = made.status();
            boolean holdsNothing = status.isLink() || (status.isFolder() ? isEmpty(made) : status.size() == 0);
            if (holdsNothing || place.identity().kind() == Identity.Kind.PROCESS) {
                place.identity().adopt(made, folder.status());
                if (!status.isLink()) {
                    place.identity().setMode(made, mode);
                }
            }
        }
    }

    private static boolean isEmpty(Descriptor folder) throws IOException {
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder.path())) {
            return !entries.iterator().hasNext();
        }
    }

    /** GraalPy's {@code os.fsync} does nothing, and the helper promises a result that is on disk. */
    private static void syncIfDraft(Place place) throws IOException {
        if (place.fileName().startsWith(".result-") && FileStatus.isOnUnixDisk(place.real())) {
            try (Descriptor draft = place.open()) {
                draft.sync();
            }
        }
    }
}
