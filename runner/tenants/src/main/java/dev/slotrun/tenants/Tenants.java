package dev.slotrun.tenants;

import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Chore;
import dev.slotrun.tenants.internal.Cabinet;
import dev.slotrun.tenants.internal.Seal;
import java.io.Closeable;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Every user's keys, secrets, quota and usage. Thread-safe. Any method of its parts may throw {@link TenantException}. */
public final class Tenants {
    /** How long the services of a store take to act on a change, if it answers. */
    public static final Duration NOTICE = Duration.ofMillis(2500);

    private static final Duration LOOK_EVERY = Duration.ofSeconds(1);
    private static final Duration LOOK_FAR_FOR_AUDIT_EVERY = Duration.ofSeconds(5);
    /** So that writing many users' usage does not keep a disk busy. */
    private static final int REST_AFTER_WRITING = 9;
    /** A store that has stalled once must not hold usage back for minutes. */
    private static final Duration LONGEST_REST = Duration.ofSeconds(5);

    private final Cabinet cabinet;
    private final boolean isNear;
    private final Seal seal;
    private final Keys keys;
    private final UserSecrets secrets;
    private final Standing standing;
    private final Usage usage;
    private final Audit audit;
    private Instant nextWrite = Instant.MIN;

    private Tenants(Storage storage, boolean isNear, Map<String, String> environment) {
        String keyFile = environment.getOrDefault(Seal.KEY_FILE_VARIABLE, "");
        this.isNear = isNear;
        cabinet = new Cabinet(storage);
        seal = new Seal(cabinet, keyFile.isEmpty() ? null : Path.of(keyFile));
        keys = new Keys(cabinet);
        secrets = new UserSecrets(cabinet, seal);
        standing = new Standing(cabinet, isNear);
        usage = new Usage(cabinet);
        audit = new Audit(cabinet);
    }

    /** Writes nothing yet. {@code environment} may name the file of the secrets' key. */
    public static Tenants inStateFolder(Path stateDir, Map<String, String> environment) {
        return new Tenants(Storage.inOwnFolder(stateDir), true, environment);
    }

    /** As above, in a storage that machines share. Its {@link #standing} is empty until that is refreshed. */
    public static Tenants inShared(Storage storage, Map<String, String> environment) {
        return new Tenants(storage, false, environment);
    }

    /** INVALID for what is no user's id. */
    public static String requireUser(String user) {
        return Cabinet.requireUser(user);
    }

    public boolean isShared() {
        return !isNear;
    }

    public Keys keys() {
        return keys;
    }

    public UserSecrets secrets() {
        return secrets;
    }

    public WebhookSecrets webhookSecrets() {
        return new WebhookSecrets(cabinet, seal);
    }

    public Standing standing() {
        return standing;
    }

    public Usage usage() {
        return usage;
    }

    public Audit audit() {
        return audit;
    }

    /** Those who have usage or secrets. */
    public List<String> users() {
        return Stream.concat(cabinet.list("users").stream(), usage.usersInMemory())
                .distinct()
                .toList();
    }

    /** From now on the user is refused, and services end what is theirs. Returns the keys that this revoked. */
    public List<Key> beginDeleting(String user) {
        standing.setLeaving(user, true);
        return keys.revokeAllOf(user);
    }

    /** Call it once all else of theirs is gone, and {@link #NOTICE} after the beginning. The id is then a new user's. */
    public void finishDeleting(String user) {
        cabinet.deleteBelow(Cabinet.folderOf(user));
        standing.setQuota(user, Quota.NONE);
        standing.setLeaving(user, false);
    }

    /** For a service or a worker, before it takes up any run: each would fail for a key file that is missing or wrong. */
    public void requireKeyFile() {
        seal.requireKeyFile();
        if (isNear) {
            unlessAway(seal::claim);
        }
    }

    /**
     * For a service or a worker: follows the store, and writes usage and commands' audit lines, until it is closed.
     *
     * @param dismiss ends whatever a user who is being deleted has under way. It is called about once a second
     */
    public Closeable attend(boolean takesAudit, Consumer<String> dismiss) {
        List<Chore> chores = new ArrayList<>();
        chores.add(Chore.start(
                "tenants",
                LOOK_EVERY,
                () -> unlessAway(() -> {
                    standing.refresh();
                    usage.forget(standing.leaving());
                    standing.leaving().forEach(dismiss);
                    standing.requireSound();
                    seal.claim();
                })));
        chores.add(Chore.start("usage", LOOK_EVERY, () -> unlessAway(this::writeUsageIfDue)));
        if (takesAudit) {
            chores.add(takeAudit());
        }
        return () -> {
            chores.forEach(Chore::close);
            unlessAway(this::writeUsage);
        };
    }

    /** Takes commands' audit lines into this process's log, until it is closed. */
    public Chore takeAudit() {
        return Chore.start(
                "audit", isNear ? LOOK_EVERY : LOOK_FAR_FOR_AUDIT_EVERY, () -> unlessAway(audit::takeIntoLog));
    }

    private void writeUsageIfDue() {
        Instant began = Instant.now();
        if (began.isAfter(nextWrite)) {
            writeUsage();
            Duration rest = Duration.between(began, Instant.now()).multipliedBy(REST_AFTER_WRITING);
            nextWrite = Instant.now().plus(Collections.min(List.of(rest, LONGEST_REST)));
        }
    }

    private void writeUsage() {
        usage.forget(standing.leaving());
        usage.write();
    }

    /** A store that is away or a disk that is full is reported by whoever watches that, and the next pass catches up. */
    private static void unlessAway(Runnable work) {
        try {
            work.run();
        } catch (TenantException failure) {
            if (failure.reason() != TenantException.Reason.UNAVAILABLE) {
                throw failure;
            }
        }
    }
}
