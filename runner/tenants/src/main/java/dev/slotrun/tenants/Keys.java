package dev.slotrun.tenants;

import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.tenants.TenantException.Reason;
import dev.slotrun.tenants.internal.Cabinet;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Every user's keys. A key's id is the start of its SHA-256, so finding one by either is a single read, and nothing is
 * remembered. A revoked one keeps its record, so that it cannot be brought in again.
 */
public final class Keys {
    private static final String FOLDER = "keys";
    /** E2B's clients send no other form. */
    private static final Pattern FORM = Pattern.compile("e2b_[0-9a-f]+");

    private static final int ID_DIGITS = 16;

    private final Cabinet cabinet;

    /** A new key. Its text cannot be had again. */
    public record Made(Key key, String text) {}

    Keys(Cabinet cabinet) {
        this.cabinet = cabinet;
    }

    public static boolean hasTheForm(String text) {
        return FORM.matcher(text).matches();
    }

    public Made create(String user, List<String> relays, boolean onlyE2b, @Nullable Duration lifetime) {
        byte[] random = new byte[20];
        new SecureRandom().nextBytes(random);
        String text = "e2b_" + HexFormat.of().formatHex(random);
        Map<String, Object> fields = fieldsOf(Sha256.hex(text), user, onlyE2b);
        fields.put("relays", relays.stream().distinct().toList());
        if (lifetime != null) {
            fields.put("expires_at", Instant.now().plus(lifetime).toEpochMilli());
        }
        return new Made(keyOf(cabinet.settle(placeOf(Sha256.hex(text)), fields)), text);
    }

    /** Brings in an E2B key that was made elsewhere, unless it is known, and returns what is then known. */
    public Key adopt(String sha256, String user) {
        return keyOf(cabinet.settle(placeOf(sha256), fieldsOf(sha256, user, true)));
    }

    /** Also one that no longer {@linkplain Key#works works}. */
    public Optional<Key> find(String text) {
        if (!hasTheForm(text)) {
            return Optional.empty();
        }
        String sha256 = Sha256.hex(text);
        return cabinet.read(placeOf(sha256))
                .filter(entry -> entry.text("sha256").equals(sha256))
                .map(Keys::keyOf);
    }

    /** Whether there has never been one. */
    public boolean isEmpty() {
        return cabinet.list(FOLDER).isEmpty();
    }

    /** Oldest first, with those that no longer work. */
    public List<Key> all() {
        return cabinet.readAll(FOLDER, cabinet.list(FOLDER)).values().stream()
                .map(Keys::keyOf)
                .sorted(Comparator.comparing(Key::createdAt))
                .toList();
    }

    public Key revoke(String id) {
        // Not quoted, since it may be a key that was pasted for its id.
        Cabinet.Entry entry = Optional.of(id)
                .filter(typed -> typed.matches("[0-9a-f]{" + ID_DIGITS + "}"))
                .flatMap(typed -> cabinet.read(placeOf(typed)))
                .orElseThrow(() -> new TenantException(Reason.NOT_FOUND, "no key has that id; see `slotrun key list`"));
        if (entry.fields().putIfAbsent("revoked_at", System.currentTimeMillis()) == null) {
            cabinet.write(placeOf(id), entry.fields());
        }
        return keyOf(entry);
    }

    public List<Key> revokeAllOf(String user) {
        return all().stream()
                .filter(key -> key.user().equals(user) && key.revokedAt() == null)
                .map(key -> revoke(key.id()))
                .toList();
    }

    private static Map<String, Object> fieldsOf(String sha256, String user, boolean onlyE2b) {
        return JsonText.object(
                "sha256",
                sha256,
                "user",
                Cabinet.requireUser(user),
                "only_e2b",
                onlyE2b,
                "created_at",
                System.currentTimeMillis());
    }

    private static Key keyOf(Cabinet.Entry entry) {
        List<?> relays = entry.field("relays", List.class).orElse(List.of());
        return new Key(
                entry.text("sha256").substring(0, ID_DIGITS),
                entry.text("user"),
                relays.stream().map(String::valueOf).toList(),
                entry.field("only_e2b", Boolean.class).orElse(true),
                Instant.ofEpochMilli(entry.number("created_at").orElse(0L)),
                entry.number("expires_at").map(Instant::ofEpochMilli).orElse(null),
                entry.number("revoked_at").map(Instant::ofEpochMilli).orElse(null));
    }

    private static String placeOf(String sha256) {
        return FOLDER + "/" + sha256.substring(0, ID_DIGITS);
    }
}
