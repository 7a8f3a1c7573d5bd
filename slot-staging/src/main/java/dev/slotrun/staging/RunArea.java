package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HexFormat;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * One runner's folder for all that it stages. It holds a lock for as long as the runner lives, so that any later
 * runner can tell a killed one's leftovers from the work of one that is still there.
 */
@TrustedPaths(OWN)
public final class RunArea implements AutoCloseable {
    private static final String LOCK = "lock";

    private final Path folder;
    private final Lease lock;
    private final HelperFile helper;
    private final Set<String> slotsMade = ConcurrentHashMap.newKeySet();

    private RunArea(Path folder, Lease lock) {
        this.folder = folder;
        this.lock = lock;
        helper = new HelperFile(folder);
    }

    /**
     * Makes or takes over the folder that holds one user's areas. Anyone else's folder, or a link, is refused.
     *
     * @param variable the one that moves it elsewhere, for a user who cannot remove what is there
     */
    public static Path claimBase(Path base, int uid, boolean slotsPass, String variable) throws IOException {
        try {
            Files.createDirectory(
                    base, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        } catch (FileAlreadyExistsException made) {
            // By an earlier runner, as the next check makes sure.
        }
        FileStatus status = FileStatus.of(base, LinkOption.NOFOLLOW_LINKS);
        if (!status.isFolder() || status.uid() != uid) {
            throw new IOException(base + " is not this user's own folder; remove it, or set " + variable);
        }
        return Files.setPosixFilePermissions(
                base, PosixFilePermissions.fromString(slotsPass ? "rwx--x--x" : "rwx------"));
    }

    /** Makes a new area inside {@code base}, which only the service may be able to write. */
    public static RunArea create(Path base) throws IOException {
        while (true) {
            Path folder = Files.createDirectory(base.resolve(randomName(8) + "-" + randomName(4)));
            try {
                Sharing.PRIVATE.allow(folder, Sharing.Use.PASS_THROUGH);
                Optional<Lease> lock = Lease.tryTake(folder.resolve(LOCK));
                if (lock.isPresent()) {
                    return new RunArea(folder, lock.get());
                }
            } catch (NoSuchFileException sweptBeforeItWasLocked) {
                // Another runner took it for a dead one's. Take a new name.
            }
        }
    }

    public Path folder() {
        return folder;
    }

    /** Removes the areas of runners that died. One that cannot be removed now is left for the next start. */
    public void sweep(Reopener reopener) throws IOException {
        sweep(folder.resolveSibling("."), reopener);
    }

    static void sweep(Path base, Reopener reopener) throws IOException {
        try (DirectoryStream<Path> areas = Files.newDirectoryStream(base, "????????-????")) {
            for (Path area : areas) {
                removeIfDead(area.normalize(), reopener);
            }
        }
    }

    /** Starts the scratch of one command. Nothing is written until something is staged. */
    public Scratch newScratch(String slot, Sharing sharing, Reopener reopener) throws IOException {
        Path slotArea = folder.resolve(slot);
        if (!slotsMade.contains(slot)) {
            sharing.allow(folder, Sharing.Use.PASS_THROUGH);
            sharing.allow(Files.createDirectories(slotArea), Sharing.Use.PASS_THROUGH);
            slotsMade.add(slot);
        }
        return new Scratch(slotArea, randomName(16), sharing, reopener, helper);
    }

    @Override
    public void close() throws IOException {
        try (lock) {
            UntrustedTree.remove(folder, Reopener.NONE);
        }
    }

    private static void removeIfDead(Path area, Reopener reopener) {
        try (Lease lock = Lease.tryTake(area.resolve(LOCK)).orElse(null)) {
            if (lock != null) {
                UntrustedTree.remove(area, reopener);
            }
        } catch (IOException goneOrStuck) {
            // Not this runner's work, so no reason not to start.
        }
    }

    private static String randomName(int digits) {
        return HexFormat.of()
                .toHexDigits(ThreadLocalRandom.current().nextLong())
                .substring(0, digits);
    }
}
