package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A second run area, for loads that the first cannot take: it is often a small tmpfs, mounted noexec. */
@TrustedPaths(OWN)
public final class DiskArea implements AutoCloseable {
    private static final String CHOSEN = Objects.toString(System.getenv("SLOTRUN_LOAD_DIR"), "");
    private static final Path PARENT = Path.of(CHOSEN.isEmpty() ? "/var/tmp" : CHOSEN);

    private final Path base;
    private final int uid;
    private @Nullable RunArea area;

    private DiskArea(Path base, int uid) {
        this.base = base;
        this.uid = uid;
    }

    /** The area in {@code SLOTRUN_LOAD_DIR}, or else in {@code /var/tmp}, unless that cannot be written. */
    public static Optional<DiskArea> ofThisHost(int uid) throws IOException {
        try {
            return Optional.of(in(PARENT, uid));
        } catch (IOException unusable) {
            if (!CHOSEN.isEmpty()) {
                throw new IOException(
                        "SLOTRUN_LOAD_DIR is not a folder that this user can write: " + unusable, unusable);
            }
            System.getLogger("dev.slotrun").log(Level.DEBUG, "large loads go to the run area: " + unusable);
            return Optional.empty();
        }
    }

    /** As {@link #ofThisHost}, but where the folder is usable, nothing is written before the first load. */
    public static Optional<DiskArea> unclaimed(int uid) throws IOException {
        return Files.isWritable(PARENT) ? Optional.of(new DiskArea(baseIn(PARENT, uid), uid)) : ofThisHost(uid);
    }

    private static Path baseIn(Path parent, int uid) throws IOException {
        return parent.toRealPath().resolve("slotrun-loads-" + uid);
    }

    /** Claims this user's folder at once, so that it can be hidden from every grant, and sweeps it. */
    static DiskArea in(Path parent, int uid) throws IOException {
        Path base = RunArea.claimBase(baseIn(parent, uid), uid, true, "SLOTRUN_LOAD_DIR");
        RunArea.sweep(base, Reopener.NONE);
        return new DiskArea(base, uid);
    }

    /** Removes what killed runners left, and their commands had closed to this process. */
    public void sweep(Reopener reopener) throws IOException {
        RunArea.sweep(base, reopener);
    }

    /** What no grant may expose. */
    public Path base() {
        return base;
    }

    /** Made on first use, and again if a cleaner of temporary folders has taken it. */
    public synchronized Path folder(Sharing sharing) throws IOException {
        RunArea current = area;
        if (current == null || !Files.isDirectory(current.folder())) {
            close();
            current = RunArea.create(in(base.resolveSibling("."), uid).base);
            area = current;
        }
        sharing.allow(current.folder(), Sharing.Use.PASS_THROUGH);
        return current.folder();
    }

    @Override
    public synchronized void close() throws IOException {
        try (RunArea _ = area) {
            area = null;
        }
    }
}
