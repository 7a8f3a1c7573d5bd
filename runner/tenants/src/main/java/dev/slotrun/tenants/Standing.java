package dev.slotrun.tenants;

import dev.slotrun.base.JsonText;
import dev.slotrun.tenants.internal.Cabinet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;

/**
 * The quotas, and who is being deleted. Every command asks, so all of it is kept in memory, and read again when a stamp
 * has changed. On one machine each question looks at the stamp. A shared store is asked by {@link #refresh} alone, so
 * that a command never waits for it.
 */
public final class Standing {
    private static final String STAMP = "changed.json";
    private static final String QUOTAS = "quotas";
    private static final String LEAVING = "leaving";

    private final Cabinet cabinet;
    private final boolean isNear;
    private volatile Known known = new Known("", Map.of(), Set.of());

    private record Known(String stamp, Map<String, Quota> quotas, Set<String> leaving) {}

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
            reload();
        }
    }

    private synchronized void reload() {
        String stamp = readStamp();
        if (!stamp.equals(known.stamp())) {
            Map<String, Quota> quotas = new HashMap<>();
            cabinet.readAll(QUOTAS, cabinet.list(QUOTAS)).forEach((user, entry) -> quotas.put(user, quotaIn(entry)));
            known = new Known(stamp, quotas, Set.copyOf(cabinet.list(LEAVING)));
        }
    }

    private Known current() {
        try {
            if (isNear) {
                refresh();
            }
        } catch (TenantException unreadable) {
            // One damaged record must not stop every user. Whoever refreshes on a timer reports it.
        }
        return known;
    }

    private String readStamp() {
        return cabinet.read(STAMP).map(entry -> entry.text("stamp")).orElse("");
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
