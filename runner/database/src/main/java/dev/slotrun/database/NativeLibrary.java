package dev.slotrun.database;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.Xdg;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.sqlite.SQLiteJDBCLoader;
import org.sqlite.util.LibraryLoaderUtil;

/**
 * Keeps SQLite's native library beside the store. Left alone, the driver unpacks a copy into the temp folder at every
 * start, which is slow, fails where that is mounted noexec, and leaves the copy of a process that was killed.
 */
final class NativeLibrary {
    private static final String PATH_PROPERTY = "org.sqlite.lib.path";
    private static final int STICKY = 01000;

    private NativeLibrary() {}

    @TrustedPaths(OWN)
    static synchronized void keepIn(Path folder) throws IOException {
        if (System.getProperty(PATH_PROPERTY) != null) {
            return;
        }
        String name = LibraryLoaderUtil.getNativeLibName();
        Path real = folder.toRealPath();
        boolean isRoot = "root".equals(System.getProperty("user.name"));
        Path home = (isRoot && isOpenToOthers(real) ? Xdg.cache() : real)
                .resolve("sqlite-" + SQLiteJDBCLoader.getVersion() + "-" + System.getProperty("os.arch"));
        if (!Files.exists(home.resolve(name))) {
            String resource = LibraryLoaderUtil.getNativeLibResourcePath() + "/" + name;
            try (InputStream library = SQLiteJDBCLoader.class.getResourceAsStream(resource)) {
                if (library == null) {
                    return;
                }
                Durable.replace(OwnFolders.makeReadable(home).resolve(name), library::transferTo);
            }
        }
        System.setProperty(PATH_PROPERTY, home.toString());
    }

    /** Root may open the store of an account, but must not run code that the account could put there. */
    private static boolean isOpenToOthers(Path real) throws IOException {
        for (Path above = real; above != null; above = above.getParent()) {
            FileStatus status = FileStatus.of(above);
            // In a folder such as /tmp, others can add a name but replace none.
            boolean keepsItsEntries = !above.equals(real) && (status.mode() & STICKY) != 0;
            if (status.uid() != 0 || ((status.mode() & 022) != 0 && !keepsItsEntries)) {
                return true;
            }
        }
        return false;
    }
}
