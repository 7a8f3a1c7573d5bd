package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Disk;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps sandboxes, snapshots and volumes out of the {@link Disk}'s reserve. Only the launcher can see their disk. */
public final class Space {
    /** A reading is good until writers as fast as this could have reached the reserve, and for a second at most. */
    private static final long FASTEST_BYTES_A_MILLISECOND = 4 << 20;

    private static final long LONGEST_MILLIS = 1000;

    /** A sandbox that only runs adds a little too, to its journal and its logs. */
    private static final long IDLE_GROWTH_BYTES = 2 << 20;

    private static final long LOOK_EVERY_BYTES = 4 << 20;

    /** An owner with more holds much, whatever their size. */
    private static final int MOST_SNAPSHOTS_MEASURED = 1000;

    private final Machines machines;
    private final Database database;
    private final Map<String, Sandbox> sandboxes;

    /** What each sandbox took, with its volumes, when its owner last had room. */
    private final Map<String, Long> allowed = new ConcurrentHashMap<>();

    private volatile @Nullable Reading latest;

    /** @param goodUntil in {@link System#nanoTime} */
    private record Reading(Disk disk, JsonNode sizes, long goodUntil) {
        long bytes(String kind, String id) {
            return sizes.path(kind).path(id).asLong();
        }

        long withVolumes(Sandbox sandbox) {
            return bytes("sandboxes", sandbox.id)
                    + sandbox.record().spec().mounts().stream()
                            .mapToLong(mount -> bytes("volumes", mount.volumeId()))
                            .sum();
        }
    }

    /** {@code sandboxes} is the fleet's own map, by id. */
    Space(Machines machines, Database database, Map<String, Sandbox> sandboxes) {
        this.machines = machines;
        this.database = database;
        this.sandboxes = sandboxes;
    }

    public void requireRoom(String owner, long bytes) {
        requireRoom(read(), owner, bytes);
    }

    /** A new sandbox answers for all that it writes, however soon. */
    void admit(Sandbox sandbox) {
        Reading now = read();
        requireRoom(now, sandbox.record().owner(), 0);
        allowed.put(sandbox.id, now.withVolumes(sandbox));
    }

    /** Returns what the copy must leave free. */
    long requireRoomForSnapshot(Sandbox source) {
        Reading now = readAnew();
        String owner = source.record().owner();
        long bytes = now.bytes("sandboxes", source.id);
        requireRoom(now, owner, bytes);
        return now.disk().keptFromStore(heldBy(now, owner) + bytes);
    }

    /** Resuming it again and again would take a little more each time. */
    void requireNotOvergrown(Sandbox sandbox) {
        Reading now = read();
        if (isOvergrown(now, sandbox)) {
            throw noRoom(now);
        }
    }

    /** The running sandboxes that have grown though their owner has no room. */
    List<Sandbox> overgrown() {
        allowed.keySet().retainAll(sandboxes.keySet());
        List<Sandbox> running =
                sandboxes.values().stream().filter(Sandbox::isRunning).toList();
        if (running.isEmpty()) {
            return running;
        }
        Reading now = read();
        return running.stream().filter(one -> isOvergrown(now, one)).toList();
    }

    /** Content on its way into a volume, which fails once its owner has no room. */
    public InputStream watch(String owner, InputStream content) {
        return new FilterInputStream(content) {
            private long unseen;

            @Override
            public int read(byte[] buffer, int offset, int length) throws IOException {
                int count = super.read(buffer, offset, length);
                unseen += Math.max(0, count);
                if (unseen >= LOOK_EVERY_BYTES) {
                    requireRoom(owner, unseen);
                    unseen = 0;
                }
                return count;
            }
        };
    }

    private boolean isOvergrown(Reading now, Sandbox sandbox) {
        long taken = now.withVolumes(sandbox);
        long before = allowed.computeIfAbsent(sandbox.id, _ -> taken);
        if (taken <= before + IDLE_GROWTH_BYTES) {
            return false;
        }
        if (!hasRoom(now, sandbox.record().owner(), 0)) {
            return true;
        }
        allowed.put(sandbox.id, taken);
        return false;
    }

    private void requireRoom(Reading now, String owner, long bytes) {
        if (!hasRoom(now, owner, bytes)) {
            throw noRoom(now);
        }
    }

    private boolean hasRoom(Reading now, String owner, long bytes) {
        return now.disk().mayStore(bytes, () -> heldBy(now, owner));
    }

    private long heldBy(Reading now, String owner) {
        long held = Stream.concat(
                        sandboxes.values().stream()
                                .filter(one -> one.record().owner().equals(owner))
                                .map(one -> now.bytes("sandboxes", one.id)),
                        idsOf("volumes", owner).stream().map(id -> now.bytes("volumes", id)))
                .mapToLong(Long::longValue)
                .sum();
        List<String> snapshots = new ArrayList<>(idsOf("snapshots", owner));
        snapshots.addAll(idsOf("images", owner));
        if (snapshots.isEmpty() || held > now.disk().little()) {
            return held;
        }
        return snapshots.size() > MOST_SNAPSHOTS_MEASURED
                ? now.disk().little() + 1
                : held + machines.bytesOfSnapshots(snapshots);
    }

    private List<String> idsOf(String table, String owner) {
        return database.query("SELECT id FROM " + table + " WHERE owner = ?", row -> row.getString(1), owner);
    }

    private Reading read() {
        Reading known = latest;
        return known != null && System.nanoTime() - known.goodUntil() < 0 ? known : readAnew();
    }

    private Reading readAnew() {
        long asked = System.nanoTime();
        JsonNode sizes = machines.space();
        Disk disk = new Disk(sizes.path("free").asLong(), sizes.path("total").asLong());
        long millis = Math.clamp((disk.free() - disk.reserve()) / FASTEST_BYTES_A_MILLISECOND, 0, LONGEST_MILLIS);
        Reading now = new Reading(disk, sizes, asked + TimeUnit.MILLISECONDS.toNanos(millis));
        latest = now;
        return now;
    }

    private static HttpError noRoom(Reading now) {
        return Refusals.of("disk_full", now.disk().nearlyFull("the sandboxes"));
    }
}
