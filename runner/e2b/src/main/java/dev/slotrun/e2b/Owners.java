package dev.slotrun.e2b;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.tenants.Key;
import dev.slotrun.tenants.Keys;
import dev.slotrun.tenants.Standing;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.Tenants;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Who may use the port: the keys of its state folder and, where the service is part of a cluster, the cluster's. */
final class Owners {
    /** Counting many reads every key, and only sets a share. */
    private static final Duration COUNT_HOLDS = Duration.ofSeconds(10);

    private static final int FEW_KEYS = 100;

    private final List<Keys> stores;
    private final Standing standing;
    private int count;
    private int keysRead;
    private Instant countedAt = Instant.MIN;

    Owners(Tenants own, Tenants services) {
        stores = services.isShared() ? List.of(own.keys(), services.keys()) : List.of(services.keys());
        standing = services.standing();
    }

    /** Also a key that no longer works, and one of which a store that is away cannot say. */
    boolean knows(String key, Consumer<String> progress) {
        try {
            return stores.stream().anyMatch(keys -> keys.find(key).isPresent());
        } catch (TenantException away) {
            progress.accept("E2B_API_KEY may be a user's, so it is not added until a start at which this is mended: "
                    + away.getMessage());
            return true;
        }
    }

    Optional<String> of(String key) {
        try {
            return stores.stream()
                    .flatMap(keys -> keys.find(key).stream())
                    .findFirst()
                    .filter(found -> found.works() && !standing.leaving().contains(found.user()))
                    .map(Key::user);
        } catch (TenantException unreadable) {
            boolean mayPass = unreadable.reason() == TenantException.Reason.UNAVAILABLE;
            throw Refusals.of(mayPass ? "unavailable" : "internal", String.valueOf(unreadable.getMessage()));
        }
    }

    synchronized int count() {
        if (keysRead < FEW_KEYS || countedAt.plus(COUNT_HOLDS).isBefore(Instant.now())) {
            try {
                List<Key> all =
                        stores.stream().flatMap(keys -> keys.all().stream()).toList();
                keysRead = all.size();
                count = (int) all.stream()
                        .filter(Key::works)
                        .map(Key::user)
                        .distinct()
                        .count();
            } catch (TenantException unreadable) {
                // The last count will do.
            }
            countedAt = Instant.now();
        }
        return count;
    }
}
