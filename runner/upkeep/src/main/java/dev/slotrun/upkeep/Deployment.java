package dev.slotrun.upkeep;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Disk;
import dev.slotrun.base.Durable;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Leases;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where a service or a worker keeps things outside its state folder. It leaves this there as it starts, so that a
 * command needs only the state folder.
 *
 * @param docs with no link in it; a worker's work folder
 * @param store the URL of a cluster's
 * @param firstUid of the slots' range, or 0 without slots
 */
@TrustedPaths(OWN)
public record Deployment(
        Path docs,
        @Nullable String store,
        List<Path> packageCaches,
        int firstUid,
        @Nullable Path launcher) {
    private static final int FORMAT = 1;
    private static final String FOLDER = "services";
    private static final String RUNNING = "service";

    /** Until what it returns is closed, {@link #isAnyRunning} holds. */
    public Closeable announceIn(Path stateDir) throws IOException {
        Restore.requireNoneCutOff(stateDir);
        try {
            writeTo(stateDir);
        } catch (IOException error) {
            // A service has to start on a full disk too, since it is what frees room.
            if (!Disk.isFull(stateDir)) {
                throw error;
            }
        }
        return Leases.ofState(stateDir).share(RUNNING);
    }

    void writeTo(Path stateDir) throws IOException {
        Map<String, Object> fields =
                JsonText.object("format", FORMAT, "docs", docs, "package_caches", packageCaches, "first_uid", firstUid);
        fields.put("store", Objects.toString(store, ""));
        fields.put("launcher", Objects.toString(launcher, ""));
        Path folder = OwnFolders.makePrivate(OwnFolders.makePrivate(stateDir).resolve(FOLDER));
        fields.put("state", stateDir.toRealPath());
        Durable.replace(folder.resolve(Sha256.hex(docs.toString()).substring(0, 16) + ".json"), JsonText.write(fields));
    }

    static boolean isAnyRunning(Path stateDir) throws IOException {
        return Leases.ofState(stateDir).isHeld(RUNNING);
    }

    static boolean hasAnyBeenIn(Path stateDir) {
        return Files.exists(stateDir.resolve(FOLDER));
    }

    /** The one that started last comes first. Those that came along in a copy of the folder are the original's. */
    static List<Deployment> allIn(Path stateDir) throws IOException {
        try (Stream<Path> files = Files.list(stateDir.resolve(FOLDER))) {
            List<Deployment> all = new ArrayList<>();
            for (Path file : files.filter(file -> file.toString().endsWith(".json"))
                    .sorted(Comparator.comparingLong(
                                    (Path file) -> file.toFile().lastModified())
                            .reversed())
                    .toList()) {
                read(file, stateDir.toRealPath()).ifPresent(all::add);
            }
            return all;
        } catch (NoSuchFileException none) {
            return List.of();
        }
    }

    private static Optional<Deployment> read(Path file, Path here) throws IOException {
        Map<String, Object> fields = JsonText.readObject(Files.readAllBytes(file));
        if (Objects.equals(fields.get("format"), FORMAT)
                && fields.get("state") instanceof String state
                && fields.get("docs") instanceof String docs
                && fields.get("store") instanceof String store
                && fields.get("package_caches") instanceof List<?> caches
                && fields.get("first_uid") instanceof Integer firstUid
                && fields.get("launcher") instanceof String launcher) {
            var found = new Deployment(
                    Path.of(docs),
                    store.isEmpty() ? null : store,
                    caches.stream().map(cache -> Path.of(cache.toString())).toList(),
                    firstUid,
                    launcher.isEmpty() ? null : Path.of(launcher));
            return Path.of(state).equals(here) ? Optional.of(found) : Optional.empty();
        }
        throw new IOException(file + " is damaged, or from a later release; delete it, and start the service again");
    }
}
