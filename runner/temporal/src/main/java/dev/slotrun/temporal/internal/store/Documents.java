package dev.slotrun.temporal.internal.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import dev.slotrun.base.Sha256;
import dev.slotrun.relay.RelayException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Optional;

/** Records kept as versioned JSON. Most are written once and never changed, so what was read may be remembered. */
public final class Documents {
    /** A later release may add fields to a format. */
    public static final ObjectMapper MAPPER =
            new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    private static final int FORMAT = 1;
    private static final String MARKER = "slotrun-store.json";

    private final ObjectStore store;
    private final Cache<String, Known> known = CacheBuilder.newBuilder()
            .maximumWeight(16 << 20)
            .<String, Known>weigher((_, document) -> document.bytes())
            // Another process may have deleted it.
            .expireAfterWrite(Duration.ofMinutes(10))
            .build();
    private volatile boolean proven;

    private record Known(Record value, int bytes) {}

    private record Marker(String product) {}

    public Documents(ObjectStore store) {
        this.store = store;
    }

    /** A name for any text that is safe in a key. */
    public static String nameOf(String... texts) {
        MessageDigest digest = Sha256.newDigest();
        for (String text : texts) {
            digest.update(ByteBuffer.allocate(Integer.BYTES)
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .putInt(text.length())
                    .array());
            digest.update(text.getBytes(UTF_8));
        }
        return Sha256.hex(digest).substring(0, 32);
    }

    public <T extends Record> Optional<T> read(String key, Class<T> type) {
        Known cached = known.getIfPresent(key);
        return cached != null
                ? Optional.of(type.cast(cached.value()))
                : store.read(key).map(bytes -> remember(key, bytes, type));
    }

    /** For a record that may have been replaced or deleted, by any process. */
    public <T extends Record> Optional<T> readAnew(String key, Class<T> type) {
        return store.read(key).map(bytes -> decode(key, bytes, type));
    }

    public void replace(String key, Record value) {
        store.write(key, encode(value));
    }

    /** As {@link #settle}, for a key that may be deleted and taken again. Nothing if it has just been deleted. */
    public <T extends Record> Optional<T> settleAnew(String key, T value, Class<T> type) {
        return store.create(key, encode(value)) ? Optional.of(value) : readAnew(key, type);
    }

    public void delete(String key) {
        store.delete(key);
        known.invalidate(key);
    }

    /** Writes the record unless its key is taken, and returns whichever record the key then holds. */
    public <T extends Record> T settle(String key, T value, Class<T> type) {
        byte[] bytes = encode(value);
        return store.create(key, bytes)
                ? remember(key, bytes, type)
                : read(key, type).orElseThrow(() -> new StoreException(store.url(), key + " has vanished"));
    }

    /** Throws {@link StoreException} unless the store answers. The first call also proves that it can be relied on. */
    public void check() {
        if (proven && store.read(MARKER).isPresent()) {
            return;
        }
        var marker = new Marker("slotrun");
        var _ = settle(MARKER, marker, Marker.class);
        if (store.create(MARKER, encode(marker))) {
            throw new StoreException(
                    store.url(), "it ignores If-None-Match on writes; use a service with conditional writes");
        }
        proven = true;
    }

    private static byte[] encode(Record value) {
        ObjectNode document = MAPPER.createObjectNode().put("format", FORMAT);
        document.setAll(MAPPER.<ObjectNode>valueToTree(value));
        try {
            return MAPPER.writeValueAsBytes(document);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
    }

    private <T extends Record> T remember(String key, byte[] bytes, Class<T> type) {
        T value = decode(key, bytes, type);
        known.put(key, new Known(value, bytes.length + key.length()));
        return value;
    }

    private <T extends Record> T decode(String key, byte[] bytes, Class<T> type) {
        try {
            JsonNode document = MAPPER.readTree(bytes);
            if (document.path("format").asInt() != FORMAT) {
                throw new StoreException(
                        store.url(), key + " is in a format that this release cannot read; upgrade Slotrun");
            }
            return MAPPER.treeToValue(document, type);
        } catch (IOException error) {
            throw new RelayException(
                    RelayException.Reason.STORAGE,
                    "%s/%s is damaged; restore it from a backup".formatted(store.url(), key),
                    error);
        }
    }
}
