package dev.slotrun.relay.internal.release;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.spi.PackageLocks;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The locks of a release that is older than locks. They lie beside it, because nothing in it may change. */
@TrustedPaths(OWN)
final class LateLocks implements PackageLocks {
    private static final int LARGEST = 16 << 20;

    private final Path folder;
    private final Map<String, String> known = new ConcurrentHashMap<>();

    LateLocks(Path release) {
        folder = release.resolveSibling(release.getFileName() + ".locks");
    }

    @Override
    public String of(String scriptId, Supplier<String> first) throws IOException {
        String lock = known.get(scriptId);
        if (lock == null) {
            Path file = folder.resolve(scriptId + ".txt");
            String found = Files.exists(file) ? read(file) : settle(file, first.get());
            lock = Objects.requireNonNullElse(known.putIfAbsent(scriptId, found), found);
        }
        return lock;
    }

    private String settle(Path file, String lock) throws IOException {
        if (lock.isEmpty()) {
            return lock;
        }
        try (Lease _ = Mutex.lock(OwnFolders.makePrivate(folder).resolve(".lock"))) {
            if (!Files.exists(file)) {
                Durable.replace(file, lock.getBytes(UTF_8));
                Durable.sync(Objects.requireNonNull(folder.getParent()));
            }
            return read(file);
        } catch (AccessDeniedException publishedByAnotherAccount) {
            System.getLogger("dev.slotrun")
                    .log(
                            Level.WARNING,
                            "cannot write %s, so that lock lasts only until a restart; publish a new release"
                                    .formatted(file));
            return lock;
        }
    }

    private static String read(Path file) throws IOException {
        return new String(Descriptor.read(file, LARGEST), UTF_8);
    }
}
