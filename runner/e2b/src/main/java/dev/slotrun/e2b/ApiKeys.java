package dev.slotrun.e2b;

import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.base.Sha256;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.fleet.Records;
import dev.slotrun.tenants.Key;
import dev.slotrun.tenants.Keys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Those keys of a state folder that work on the E2B port alone: one for each owner. Safe to use while a server runs. */
public final class ApiKeys {
    static final String FIRST_OWNER = "default";

    private final Keys keys;
    private final BiConsumer<String, Key> audit;

    private ApiKeys(Keys keys, BiConsumer<String, Key> audit) {
        this.keys = keys;
        this.audit = audit;
    }

    /** {@code keys} are that state folder's. They get the ones that {@code e2b.db} once held. */
    public static ApiKeys open(Path stateDir, Keys keys) throws IOException {
        if (Records.existIn(stateDir)) {
            try (Database database = Records.open(stateDir)) {
                // The retired first, so that at no moment does one of those work.
                for (String sha256 : database.query("SELECT sha256 FROM retired_keys", row -> row.getString(1))) {
                    keys.revoke(keys.adopt(sha256, FIRST_OWNER).id());
                }
                database.query("SELECT sha256, owner FROM keys", row -> Map.entry(row.getString(1), row.getString(2)))
                        .forEach(key -> keys.adopt(key.getKey(), key.getValue()));
                database.transaction(
                        SYNCED,
                        () -> database.update("DELETE FROM keys") + database.update("DELETE FROM retired_keys"));
            }
        }
        return new ApiKeys(keys, (_, _) -> {});
    }

    /** The same keys. {@code audit} hears the action for each that is made or revoked. */
    public ApiKeys telling(BiConsumer<String, Key> audit) {
        return new ApiKeys(keys, audit);
    }

    /** A new key, which replaces the owner's old one. */
    public Keys.Made create(String owner) {
        Keys.Made made = keys.create(owner, List.of(), true, null);
        replaceWith(made.key());
        return made;
    }

    public List<String> owners() {
        return working().map(Key::user).distinct().sorted().toList();
    }

    public void revoke(String owner) {
        List<Key> own = working().filter(key -> key.user().equals(owner)).toList();
        if (own.isEmpty()) {
            throw new IllegalArgumentException(
                    "'%s' has no key for E2B alone; see `slotrun e2b-key list`, or `slotrun key list` for users' keys"
                            .formatted(owner));
        }
        own.forEach(this::retire);
    }

    /** Makes {@code E2B_API_KEY} the first owner's, or else makes a key if there has never been one. */
    void ensureFirst(@Nullable String given, Predicate<String> isKnown, Consumer<String> progress) {
        if (given == null || given.isEmpty()) {
            if (keys.isEmpty()) {
                progress.accept("this key is shown once: E2B_API_KEY="
                        + create(FIRST_OWNER).text());
            }
        } else if (!isKnown.test(given)) {
            replaceWith(keys.adopt(Sha256.hex(given), FIRST_OWNER));
        } else if (keys.find(given).filter(key -> !key.works()).isPresent()) {
            progress.accept("E2B_API_KEY was revoked or replaced, and stays so; unset it, or set a new one");
        }
    }

    private void replaceWith(Key kept) {
        audit.accept("key.create", kept);
        working()
                .filter(key -> key.user().equals(kept.user()) && !key.id().equals(kept.id()))
                .forEach(this::retire);
    }

    private void retire(Key key) {
        audit.accept("key.revoke", keys.revoke(key.id()));
    }

    private Stream<Key> working() {
        return keys.all().stream().filter(key -> key.onlyE2b() && key.works());
    }
}
