package dev.slotrun.e2b.internal.templates;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Disk;
import dev.slotrun.base.Durable;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Query;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** The archives that clients upload for COPY steps: {@code OWNER/HASH}. They are stored as they came, and never parsed here. */
@TrustedPaths(OWN)
public final class BuildFiles {
    /** So long after its last mention an archive may be waiting for its build, and is not pushed out by another. */
    private static final Duration AWAITED = Duration.ofHours(1);

    private static final int MAX_FILES_AN_OWNER = 5000;

    private final Path folder;
    private final long bytesAnOwner;
    private final byte[] signingKey = Wire.randomHex(32).getBytes(UTF_8);
    /** The bytes of each owner's uploads that have not ended. */
    private final Map<String, AtomicLong> arriving = new ConcurrentHashMap<>();

    /** Of those that have, so that an upload sees what others have stored since it began. */
    private final Map<String, AtomicLong> arrived = new ConcurrentHashMap<>();

    private record Stored(Path file, long size, long usedAt) {}

    BuildFiles(Path folder, long bytesAnOwner) throws IOException {
        this.folder = OwnFolders.makePrivate(folder);
        this.bytesAnOwner = bytesAnOwner;
        removeIf(one -> one.file().toString().contains(Durable.DRAFT));
    }

    static void requireHash(String hash) {
        if (!hash.matches("[0-9a-f]{64}")) {
            throw Refusals.invalid("the hash of a COPY step's files must be 64 hex digits");
        }
    }

    private Path file(String owner, String hash) {
        requireHash(hash);
        return folder.resolve(owner).resolve(hash);
    }

    /** Asking counts as a use. */
    public boolean has(String owner, String hash) {
        return file(owner, hash).toFile().setLastModified(System.currentTimeMillis());
    }

    /** The query of a URL that takes this upload without a key, for an hour or until the service restarts. */
    public String permit(String template, String hash) {
        long expires = Instant.now().plus(AWAITED).getEpochSecond();
        return "expires=" + expires + "&signature=" + signature(template, hash, expires);
    }

    void requirePermit(String template, String hash, Query query) {
        long expires = query.number("expires", 0, 0, Long.MAX_VALUE);
        if (!Wire.sameSecret(signature(template, hash, expires), query.text("signature"))
                || expires < Instant.now().getEpochSecond()) {
            throw Refusals.of("permission_denied", "this upload URL was altered or has expired; build again");
        }
    }

    private String signature(String template, String hash, long expires) {
        return HexFormat.of()
                .formatHex(Sha256.newMac(signingKey).doFinal(Wire.bytes(List.of(template, hash, expires))));
    }

    void store(String owner, String hash, InputStream content) throws IOException {
        Path file = file(owner, hash);
        AtomicLong done = arrived.computeIfAbsent(owner, _ -> new AtomicLong());
        long before = done.get();
        long held = makeRoom(OwnFolders.makePrivate(folder.resolve(owner)), file);
        AtomicLong all = arriving.computeIfAbsent(owner, _ -> new AtomicLong());
        AtomicLong own = new AtomicLong();
        try {
            Durable.replace(file, out -> {
                byte[] buffer = new byte[Link.CHUNK / 4];
                for (int count; (count = content.readNBytes(buffer, 0, buffer.length)) > 0; ) {
                    own.addAndGet(count);
                    requireRoom(held + all.addAndGet(count) + done.get() - before);
                    out.write(buffer, 0, count);
                }
            });
            done.addAndGet(own.get());
        } finally {
            all.addAndGet(-own.get());
        }
    }

    private void requireRoom(long held) {
        if (held > bytesAnOwner) {
            throw Refusals.of(
                    "too_large",
                    "this key's uploads of the last hour are over %d MiB; copy less, or raise --e2b-disk"
                            .formatted(bytesAnOwner >> 20));
        }
        Disk disk = Disk.under(folder);
        if (!disk.mayStore(Link.CHUNK, () -> held)) {
            throw Refusals.of("disk_full", disk.nearlyFull("the builds' uploads"));
        }
    }

    /** Keeps of the older archives the newest, up to a quarter of the limits. Returns the bytes that stay. */
    private long makeRoom(Path own, Path replaced) throws IOException {
        long held = 0;
        int count = 0;
        for (Stored one : newestFirst(own)) {
            if (one.file().equals(replaced) || one.file().toString().contains(Durable.DRAFT)) {
                continue;
            }
            boolean crowded = held + one.size() > bytesAnOwner / 4 || count >= MAX_FILES_AN_OWNER / 4;
            if (crowded && isOlder(one, AWAITED)) {
                Files.deleteIfExists(one.file());
            } else {
                held += one.size();
                count++;
            }
        }
        if (count >= MAX_FILES_AN_OWNER) {
            throw Refusals.of("resource_exhausted", "this key made " + count + " uploads in an hour; try later");
        }
        return held;
    }

    InputStream open(String owner, String hash) throws IOException {
        if (!has(owner, hash)) {
            throw Refusals.invalid("the files of this COPY step were not uploaded; build again");
        }
        return Files.newInputStream(file(owner, hash));
    }

    void removeStale() throws IOException {
        removeIf(one -> isOlder(one, LayerCache.KEPT_UNUSED));
    }

    void removeAllOf(String owner) throws IOException {
        removeIf(one -> one.file().startsWith(folder.resolve(owner)));
        Files.deleteIfExists(folder.resolve(owner));
    }

    private void removeIf(Predicate<Stored> unwanted) throws IOException {
        for (Stored own : newestFirst(folder)) {
            for (Stored one : newestFirst(own.file())) {
                if (unwanted.test(one)) {
                    Files.deleteIfExists(one.file());
                }
            }
        }
    }

    private static boolean isOlder(Stored one, Duration age) {
        return one.usedAt() < System.currentTimeMillis() - age.toMillis();
    }

    private static List<Stored> newestFirst(Path parent) throws IOException {
        try (Stream<Path> files = Files.list(parent)) {
            return files.map(file -> new Stored(
                            file, file.toFile().length(), file.toFile().lastModified()))
                    .sorted(Comparator.comparingLong(Stored::usedAt).reversed())
                    .toList();
        }
    }
}
