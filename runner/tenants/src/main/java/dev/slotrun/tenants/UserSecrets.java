package dev.slotrun.tenants;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.JsonText;
import dev.slotrun.tenants.TenantException.Reason;
import dev.slotrun.tenants.internal.Cabinet;
import dev.slotrun.tenants.internal.Seal;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** The secrets that users have of their own. No message quotes a value. */
public final class UserSecrets {
    /** Half of what the kernel lets one variable hold. */
    public static final int MAX_BYTES = 64 << 10;

    private static final int MAX_SECRETS = 200;
    private static final Pattern NAME = Pattern.compile("\\w[\\w.-]{0,127}");

    private final Cabinet cabinet;
    private final Seal seal;

    /** All that is ever shown of one. */
    public record Listed(String name, Instant updatedAt) {}

    UserSecrets(Cabinet cabinet, Seal seal) {
        this.cabinet = cabinet;
        this.seal = seal;
    }

    /** Returns whether the user had none of that name. */
    public boolean set(String user, String name, String value) {
        String place = placeOf(user, name);
        if (value.isEmpty() || value.indexOf(0) >= 0 || !UTF_8.newEncoder().canEncode(value)) {
            throw new TenantException(
                    Reason.INVALID,
                    value.isEmpty()
                            ? "the value is empty; give one, or delete the secret"
                            : "the value holds a NUL or half a character, which no variable can; encode it as Base64");
        }
        if (value.getBytes(UTF_8).length > MAX_BYTES) {
            throw tooLarge();
        }
        List<String> names = cabinet.list(folderOf(user));
        if (names.size() >= MAX_SECRETS && !names.contains(name)) {
            throw new TenantException(
                    Reason.TOO_LARGE, "user '%s' has %d secrets, the limit; delete one".formatted(user, MAX_SECRETS));
        }
        cabinet.write(
                place, JsonText.object("sealed", seal.close(place, value), "updated_at", System.currentTimeMillis()));
        return !names.contains(name);
    }

    public static TenantException tooLarge() {
        return new TenantException(
                Reason.TOO_LARGE, "the value is over the limit of 64 KiB; pass a large file as an artifact");
    }

    public List<Listed> list(String user) {
        return cabinet.readAll(folderOf(user), cabinet.list(folderOf(user))).entrySet().stream()
                .map(entry -> new Listed(
                        entry.getKey(),
                        Instant.ofEpochMilli(
                                entry.getValue().number("updated_at").orElse(0L))))
                .toList();
    }

    public void delete(String user, String name) {
        if (!cabinet.list(folderOf(user)).contains(name)) {
            throw new TenantException(
                    Reason.NOT_FOUND, "user '%s' has no secret '%.200s'; list their secrets".formatted(user, name));
        }
        cabinet.delete(placeOf(user, name));
    }

    /** Those of these names that the user has. */
    public Map<String, String> valuesOf(String user, Collection<String> names) {
        Map<String, String> values = new HashMap<>();
        cabinet.readAll(
                        folderOf(user),
                        names.stream()
                                .filter(NAME.asMatchPredicate())
                                .distinct()
                                .toList())
                .forEach((name, entry) -> values.put(name, seal.open(placeOf(user, name), entry.text("sealed"))));
        return values;
    }

    private static String placeOf(String user, String name) {
        if (!NAME.matcher(name).matches()) {
            throw new TenantException(
                    Reason.INVALID,
                    "that cannot name a secret; use 1 to 128 letters, digits and _, as in selected_secrets");
        }
        return folderOf(user) + "/" + name;
    }

    private static String folderOf(String user) {
        return Cabinet.folderOf(user) + "/secrets";
    }
}
