package dev.slotrun.artifacts.internal.download;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import java.io.IOException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The secret behind signed URLs. It is stored as {@code {"format":1,"key":"<64 hex>"}}. Thread-safe. */
public final class SigningKey {
    private static final String NAME = "signing-key.json";

    private static final int FORMAT = 1;
    private static final int BYTES = 32;

    private final @Nullable Storage storage;
    private final String place;
    private volatile byte @Nullable [] secret;

    private SigningKey(@Nullable Storage storage, String place) {
        this.storage = storage;
        this.place = place;
    }

    /** The prefix is empty, or a folder with its slash. */
    public static SigningKey keptIn(Storage storage, String prefix) {
        return new SigningKey(storage, prefix + NAME);
    }

    public static SigningKey temporary() {
        SigningKey key = new SigningKey(null, "");
        key.secret = random();
        return key;
    }

    /** Makes the key if there is none. Of processes that race, all use the winner's. */
    String sign(String text) throws IOException {
        if (find() == null) {
            String hex = HexFormat.of().formatHex(random());
            Objects.requireNonNull(storage)
                    .create(place, JsonText.write(JsonText.object("format", FORMAT, "key", hex)));
        }
        byte[] key = find();
        if (key == null) {
            throw new IOException(place + " has vanished");
        }
        return HexFormat.of().formatHex(Sha256.newMac(key).doFinal(text.getBytes(UTF_8)));
    }

    /** Makes no key, since anyone may ask. */
    boolean signed(String text, String signature) throws IOException {
        return find() != null && MessageDigest.isEqual(sign(text).getBytes(UTF_8), signature.getBytes(UTF_8));
    }

    private byte @Nullable [] find() throws IOException {
        if (secret == null && storage != null) {
            Optional<byte[]> stored = storage.read(place);
            if (stored.isPresent()) {
                secret = parse(storage.url() + "/" + place, stored.get());
            }
        }
        return secret;
    }

    /** The parser's own complaint could quote the key. */
    private static byte[] parse(String url, byte[] stored) {
        Map<String, Object> fields;
        try {
            fields = JsonText.readObject(stored);
        } catch (IOException _) {
            fields = Map.of();
        }
        if (Objects.equals(fields.get("format"), FORMAT)
                && fields.get("key") instanceof String hex
                && hex.matches("[0-9a-f]{" + 2 * BYTES + "}")) {
            return HexFormat.of().parseHex(hex);
        }
        throw new ArtifactException(
                ArtifactException.Reason.DAMAGED,
                "%s is no signing key of format %d; upgrade Slotrun, or delete it and a new one is made"
                        .formatted(url, FORMAT));
    }

    private static byte[] random() {
        byte[] bytes = new byte[BYTES];
        new SecureRandom().nextBytes(bytes);
        return bytes;
    }
}
