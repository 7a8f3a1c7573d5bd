package dev.slotrun.tenants.internal;

import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.UserId;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.TenantException.Reason;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** JSON records with a format number, below {@code tenants/} in a storage. Every failure is a {@link TenantException}. */
public record Cabinet(Storage storage) {
    private static final int FORMAT = 1;

    /** One that was read. A field of the wrong type is damage. */
    public record Entry(String url, Map<String, Object> fields) {
        public String text(String name) {
            return field(name, String.class).orElseThrow(() -> damaged(url, null));
        }

        public <T> Optional<T> field(String name, Class<T> type) {
            Object value = fields.get(name);
            if (value != null && !type.isInstance(value)) {
                throw damaged(url, null);
            }
            return Optional.ofNullable(type.cast(value));
        }

        public Optional<Long> number(String name) {
            return field(name, Number.class).map(Number::longValue);
        }
    }

    public static String requireUser(String user) {
        if (!UserId.isValid(user)) {
            throw new TenantException(
                    Reason.INVALID, "'%.200s' is no user id; use 1 to 128 letters, digits, _ or -".formatted(user));
        }
        return user;
    }

    /** Holds all of a user's records but their keys and their quota. */
    public static String folderOf(String user) {
        return "users/" + requireUser(user);
    }

    public Optional<Entry> read(String key) {
        return ask(() -> storage.read(placeOf(key))).map(bytes -> parse(urlOf(key), bytes));
    }

    public void write(String key, Map<String, Object> fields) {
        tell(() -> storage.write(placeOf(key), encode(fields)));
    }

    /** Writes unless the key is taken, and returns whichever record it then holds. */
    public Entry settle(String key, Map<String, Object> fields) {
        var _ = ask(() -> storage.create(placeOf(key), encode(fields)));
        return read(key).orElseThrow(() -> damaged(urlOf(key), null));
    }

    public List<String> list(String folder) {
        return listAfter(folder, "");
    }

    public List<String> listAfter(String folder, String name) {
        return ask(() -> storage.list(placeOf(folder), name, Integer.MAX_VALUE));
    }

    /** Those of these names in a folder that are still there, in the same order. */
    public SequencedMap<String, Entry> readAll(String folder, List<String> names) {
        SequencedMap<String, Entry> entries = new LinkedHashMap<>();
        List<Optional<Entry>> found = each(names, name -> read(folder + "/" + name));
        for (int at = 0; at < names.size(); at++) {
            String name = names.get(at);
            found.get(at).ifPresent(entry -> entries.put(name, entry));
        }
        return entries;
    }

    /** In order, and many at once where the storage is far. */
    public <T> List<T> each(List<String> names, Function<String, T> reading) {
        return storage.url().startsWith("file:") ? names.stream().map(reading).toList() : Parallel.map(names, reading);
    }

    public void delete(String key) {
        tell(() -> storage.delete(placeOf(key)));
    }

    public void deleteBelow(String folder) {
        tell(() -> storage.deleteBelow(placeOf(folder)));
    }

    public String urlOf(String key) {
        return storage.url() + "/" + placeOf(key);
    }

    private static String placeOf(String key) {
        return "tenants/" + key;
    }

    private static byte[] encode(Map<String, Object> fields) {
        Map<String, Object> record = JsonText.object("format", FORMAT);
        record.putAll(fields);
        return JsonText.write(record);
    }

    private static Entry parse(String url, byte[] bytes) {
        try {
            Map<String, Object> fields = new LinkedHashMap<>(JsonText.readObject(bytes));
            if (!Integer.valueOf(FORMAT).equals(fields.remove("format"))) {
                throw damaged(url, null);
            }
            return new Entry(url, fields);
        } catch (IOException malformed) {
            throw damaged(url, malformed);
        }
    }

    private static TenantException damaged(String url, @Nullable Throwable cause) {
        return new TenantException(
                Reason.UNREADABLE, url + " is damaged, or from a later release; restore it, or upgrade Slotrun", cause);
    }

    private interface Order {
        void send() throws Storage.Unavailable;
    }

    private static void tell(Order order) {
        var _ = ask(() -> {
            order.send();
            return order;
        });
    }

    private static <T> T ask(ScopedValue.CallableOp<T, Storage.Unavailable> question) {
        try {
            return question.call();
        } catch (Storage.Unavailable away) {
            throw new TenantException(Reason.UNAVAILABLE, String.valueOf(away.getMessage()), away);
        }
    }
}
