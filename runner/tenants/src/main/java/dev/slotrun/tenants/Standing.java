package dev.slotrun.tenants;

import dev.slotrun.base.JsonText;
import dev.slotrun.tenants.internal.Cabinet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * The quotas, and who is being deleted. Every command asks, so all of it is kept in memory, and read again when a stamp
 * has changed. On one machine each question looks at the stamp. A shared store is asked by {@link #refresh} alone, so
 * that a command never waits for it.
 */
public final class Standing {
    private static final String STAMP = "changed.json";
    private static final String QUOTAS = "quotas";
    private static final String LEAVING = "leaving";

    /** Of a user whose record is damaged. */
    private static final Quota LEAST = new Quota(1, 0, 0);

    private final Cabinet cabinet;
    private final boolean isNear;
    private volatile Known known = new Known("", Map.of(), Set.of(), List.of());

    private record Known(String stamp, Map<String, Quota> quotas, Set<String> leaving, List<TenantException> damage) {}

    Standing(Cabinet cabinet, boolean isNear) {
        this.cabinet = cabinet;
        this.isNear = isNear;
    }

    public Quota quotaOf(String user) {
        return current().quotas().getOrDefault(user, Quota.NONE);
    }

    public SortedMap<String, Quota> quotas() {
        return new TreeMap<>(current().quotas());
    }

    public void setQuota(String user, Quota quota) {
        String place = QUOTAS + "/" + Cabinet.requireUser(user);
        if (quota.equals(Quota.NONE)) {
            cabinet.delete(place);
        } else {
            cabinet.write(place, quota.fields());
        }
        stamp();
    }

    /** The users whose deletion has begun. */
    public Set<String> leaving() {
        return current().leaving();
    }

    public void requireStaying(String user) {
        if (leaving().contains(user)) {
            throw new TenantException(
                    TenantException.Reason.LEAVING,
                    "user '%s' is being deleted; the id is free once `slotrun user delete` has finished"
                            .formatted(user));
        }
    }

    void setLeaving(String user, boolean isLeaving) {
        String place = LEAVING + "/" + Cabinet.requireUser(user);
        if (isLeaving) {
            cabinet.write(place, Map.of());
        } else {
            cabinet.delete(place);
        }
        stamp();
    }

    public void refresh() {
        if (!readStamp().equals(known.stamp())) {
            reload(false);
        }
    }

    /** Throws while a user's record is damaged. */
    void requireSound() {
        if (!known.damage().isEmpty()) {
            // A file that is put back changes no stamp.
            reload(true);
            known.damage().stream().findFirst().ifPresent(first -> {
                throw first;
            });
        }
    }

    private synchronized void reload(boolean whateverTheStamp) {
        String stamp = readStamp();
        if (whateverTheStamp || !stamp.equals(known.stamp())) {
            Queue<TenantException> damage = new ConcurrentLinkedQueue<>();
            Map<String, Quota> quotas = new HashMap<>();
            cabinet.each(cabinet.list(QUOTAS), user -> Map.entry(user, readQuota(user, damage)))
                    .forEach(one -> quotas.put(one.getKey(), one.getValue()));
            known = new Known(stamp, quotas, Set.copyOf(cabinet.list(LEAVING)), List.copyOf(damage));
        }
    }

    private Quota readQuota(String user, Queue<TenantException> damage) {
        try {
            return cabinet.read(QUOTAS + "/" + user).map(Standing::quotaIn).orElse(Quota.NONE);
        } catch (TenantException failure) {
            damage.add(unlessAway(failure));
            return LEAST;
        }
    }

    private static TenantException unlessAway(TenantException failure) {
        if (failure.reason() == TenantException.Reason.UNAVAILABLE) {
            throw failure;
        }
        return failure;
    }

    private Known current() {
        try {
            if (isNear) {
                refresh();
            }
        } catch (TenantException away) {
            // What was last known holds.
        }
        return known;
    }

    private String readStamp() {
        try {
            return cabinet.read(STAMP).map(entry -> entry.text("stamp")).orElse("");
        } catch (TenantException failure) {
            // A damaged one is a stamp like any other, and the next change replaces it.
            return unlessAway(failure).reason().name();
        }
    }

    private void stamp() {
        cabinet.write(STAMP, JsonText.object("stamp", UUID.randomUUID().toString()));
        refresh();
    }

    private static Quota quotaIn(Cabinet.Entry entry) {
        return new Quota(
                entry.number("max_commands").map(Long::intValue).orElse(Integer.MAX_VALUE),
                entry.number("max_runs").map(Long::intValue).orElse(Integer.MAX_VALUE),
                entry.number("max_stored_bytes").orElse(Long.MAX_VALUE));
    }
}
