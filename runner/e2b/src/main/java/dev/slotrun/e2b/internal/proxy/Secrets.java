package dev.slotrun.e2b.internal.proxy;

import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Fields;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.UserSecrets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Owners' secrets for header rules. Their records lie here, and their values sealed among the user's own secrets, as
 * {@code e2b.ID}. No reply and no sandbox gets a value.
 */
public final class Secrets {
    private static final int MAX_FILLED_CHARS = 8 << 10;
    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{e2b\\.secrets\\.([^{}]*)}");
    private static final String RANDOMIZED = "v2.";
    private static final int MAX_METADATA_ENTRIES = 32;
    private static final int MAX_METADATA_BYTES = 8192;

    private final Database database;
    private final UserSecrets values;

    /** Stored as JSON with these names. {@code reference} is what its placeholder holds: its name, or a random text. */
    public record Secret(
            String id,
            String name,
            String reference,
            int version,
            Map<String, String> metadata,
            long createdAt,
            long updatedAt) {
        public boolean randomized() {
            return reference.startsWith(RANDOMIZED);
        }

        public String placeholder() {
            return "${e2b.secrets." + reference + "}";
        }
    }

    public Secrets(Database database, UserSecrets values) {
        this.database = database;
        this.values = values;
    }

    public List<Secret> list(String owner) {
        return where("owner = ?", owner);
    }

    public Secret owned(String owner, String idOrName) {
        return where("owner = ?1 AND ?2 IN (id, name)", owner, idOrName.toLowerCase(Locale.ROOT)).stream()
                .findAny()
                .orElseThrow(() -> Refusals.notFound("secret %.200s".formatted(idOrName)));
    }

    private List<Secret> where(String condition, Object... given) {
        return database.query(
                "SELECT record FROM secrets WHERE " + condition,
                row -> Wire.JSON.readValue(row.getString(1), Secret.class),
                given);
    }

    public synchronized Secret create(String owner, Fields body) {
        String name = body.requiredText("name").toLowerCase(Locale.ROOT);
        if (!name.matches("(?!sec_)[a-z0-9_-]{1,128}")) {
            throw Refusals.invalid(
                    "that cannot name a secret; use up to 128 letters, digits, - and _, and do not start with sec_");
        } else if (!where("owner = ? AND name = ?", owner, name).isEmpty()) {
            throw Refusals.of(
                    "conflict", "there is a secret named " + name + " already; update it, or choose another name");
        }
        String reference = body.flag("randomizedPlaceholder", false) ? RANDOMIZED + Wire.randomHex(20) : name;
        long now = System.currentTimeMillis();
        return store(owner, new Secret("sec_" + Wire.randomHex(12), name, reference, 0, Map.of(), now, now), body);
    }

    public synchronized Secret update(String owner, String idOrName, Fields body) {
        return store(owner, owned(owner, idOrName), body);
    }

    private Secret store(String owner, Secret old, Fields body) {
        String value = body.requiredText("value");
        Map<String, String> metadata =
                body.has("metadata") ? body.object("metadata").asTexts() : old.metadata();
        body.refuseOthers();
        if (metadata.size() > MAX_METADATA_ENTRIES
                || Wire.bytes(metadata).length > MAX_METADATA_BYTES + 6 * metadata.size() + 2) {
            throw Refusals.invalid("a secret's metadata takes up to 32 entries and 8 KiB; send less");
        }
        try {
            var _ = values.set(owner, placeOf(old), value);
        } catch (TenantException error) {
            String code = switch (error.reason()) {
                case INVALID -> "invalid_argument";
                case TOO_LARGE -> "too_large";
                default -> "unavailable";
            };
            throw Refusals.of(code, Objects.toString(error.getMessage(), code));
        }
        var secret = new Secret(
                old.id(),
                old.name(),
                old.reference(),
                old.version() + 1,
                metadata,
                old.createdAt(),
                System.currentTimeMillis());
        database.commit(
                SYNCED,
                "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?)",
                secret.id(),
                owner,
                secret.name(),
                Wire.text(secret));
        return secret;
    }

    /** The value goes first, so that a crash leaves none that nobody can see. */
    public synchronized void delete(String owner, Secret secret) {
        if (values.list(owner).stream().anyMatch(one -> one.name().equals(placeOf(secret)))) {
            values.delete(owner, placeOf(secret));
        }
        database.commit(SYNCED, "DELETE FROM secrets WHERE id = ?", secret.id());
    }

    /**
     * A rule's header with its secrets filled in. Nothing if one is unknown, if they are too long, or if it is randomized and the request did not
     * itself send the rule's text.
     */
    Optional<String> fill(String owner, String text, List<String> sent) {
        StringBuilder filled = new StringBuilder();
        Matcher found = PLACEHOLDER.matcher(text);
        while (found.find()) {
            Optional<String> value =
                    where(
                                    "owner = ? AND record ->> 'reference' = ?",
                                    owner,
                                    found.group(1).toLowerCase(Locale.ROOT))
                            .stream()
                            .filter(secret -> !secret.randomized() || sent.equals(List.of(text)))
                            .findAny()
                            .map(secret -> values.valuesOf(owner, List.of(placeOf(secret)))
                                    .get(placeOf(secret)));
            if (value.isEmpty() || filled.length() + value.get().length() > MAX_FILLED_CHARS) {
                return Optional.empty();
            }
            found.appendReplacement(filled, Matcher.quoteReplacement(value.get()));
        }
        return Optional.of(found.appendTail(filled).toString());
    }

    private static String placeOf(Secret secret) {
        return "e2b." + secret.id();
    }
}
