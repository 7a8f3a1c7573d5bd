package dev.slotrun.internal.run;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;

import com.sun.security.auth.module.UnixSystem;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.Slots;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.launcher.LauncherSettings;
import dev.slotrun.internal.site.Settings;
import dev.slotrun.internal.site.Site;
import dev.slotrun.internal.site.SlotDirectory;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.DiskArea;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;

/** Finds the graalpy engine, and says whom its steps act as. */
@TrustedPaths(LOOKS)
final class Embedded {
    private static final Path SELF = Path.of("/proc/self");
    private static final boolean LINUX = "Linux".equals(System.getProperty("os.name")) && Files.exists(SELF);

    private Embedded() {}

    /** {@code peer} is the runner's site for CPython, if it has slots to share. */
    static Execution open(Settings settings, @Nullable Site peer) {
        Backend.Provider provider = ServiceLoader.load(Backend.Provider.class, Embedded.class.getClassLoader())
                .findFirst()
                .orElseThrow(() -> new RunnerException(
                        Reason.UNAVAILABLE,
                        "the graalpy engine is not installed; add dev.slotrun:slotrun-graalpy to the class path"));
        try {
            int uid = ownUid();
            LauncherInfo info = describe(settings.launcher(), uid, peer == null ? null : peer.host());
            // The engine's own run area is the heap, which large artifacts must stay out of.
            DiskArea disk = uid < 0 ? null : DiskArea.unclaimed(uid).orElse(null);
            List<Path> own = new ArrayList<>(peer == null ? List.of() : peer.privatePaths());
            if (peer == null && LINUX) {
                own.add(Launcher.runBaseOf(uid));
            }
            Optional.ofNullable(disk).map(DiskArea::base).ifPresent(own::add);
            Site site = Site.of(settings, info, peer == null ? slots(settings, info, uid) : peer.slots(), own);
            return new Execution(site, provider.open(info, site.privatePaths()), disk);
        } catch (IOException error) {
            throw new RunnerException(Reason.UNAVAILABLE, "cannot start GraalPy: " + IoErrors.describe(error), error);
        }
    }

    /** Not through jnr-posix, which is slow to load and unpacks itself to disk. -1 where there are no uids. */
    private static int ownUid() throws IOException {
        if (LINUX) {
            return FileStatus.of(SELF).uid();
        }
        return FileStatus.isOnUnixDisk(SELF) ? (int) new UnixSystem().getUid() : -1;
    }

    /** The guard hides paths and makes up a home, as a mount namespace would. Root's steps act as slots. */
    private static LauncherInfo describe(LauncherSettings own, int uid, @Nullable LauncherInfo peer) {
        List<String> names = new ArrayList<>(List.of("python3", "python"));
        names.addAll(peer == null ? List.of() : peer.pythonNames());
        return new LauncherInfo(
                peer == null ? LINUX && uid == 0 : peer.slots(),
                peer == null ? own.group() : peer.group(),
                peer == null ? own.firstUid() : peer.firstUid(),
                peer == null ? own.lastUid() : peer.lastUid(),
                "",
                true,
                0,
                false,
                false,
                List.of(),
                Path.of("/slot/home").toAbsolutePath(),
                own.systemPaths(),
                peer == null ? Path.of("/usr/bin/python3").toAbsolutePath() : peer.python(),
                "",
                List.copyOf(names));
    }

    /** Without a docs folder a step acts as the owner of its grants, so no slot has to be remembered on disk. */
    private static SlotDirectory slots(Settings settings, LauncherInfo info, int uid) {
        Slots usual = info.slots() && settings.docsDir() != null ? Slots.auto() : Slots.off();
        return new SlotDirectory(
                Optional.ofNullable(settings.slots()).orElse(usual),
                info,
                settings.stateDir(),
                () -> new SlotDirectory.Slot(System.getProperty("user.name"), uid));
    }
}
