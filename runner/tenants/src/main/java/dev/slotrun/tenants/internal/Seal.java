package dev.slotrun.tenants.internal;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.TenantException.Reason;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Map;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * AES-256-GCM under one key for the whole store. The store remembers that key's digest, so that a process with another
 * key, or none, is refused and seals nothing that the rest cannot open.
 */
public final class Seal {
    public static final String KEY_FILE_VARIABLE = "SLOTRUN_SECRETS_KEY_FILE";

    private static final String KEY = "secrets-key.json";
    private static final String CHECK = "secrets-check.json";
    private static final int NONCE_BYTES = 12;
    private static final SecureRandom RANDOM = new SecureRandom();

    private final Cabinet cabinet;
    private final @Nullable Path keyFile;
    private @Nullable SecretKeySpec key;

    /** Without a file, the key lies in the store, and is made when it is first needed. */
    public Seal(Cabinet cabinet, @Nullable Path keyFile) {
        this.cabinet = cabinet;
        this.keyFile = keyFile;
    }

    /** It opens only at the same place, so whoever can write the store cannot give it to another user. */
    public String close(String place, String value) {
        byte[] nonce = new byte[NONCE_BYTES];
        RANDOM.nextBytes(nonce);
        try {
            byte[] sealed = cipher(Cipher.ENCRYPT_MODE, nonce, place).doFinal(value.getBytes(UTF_8));
            return Base64.getEncoder()
                    .encodeToString(ByteBuffer.allocate(NONCE_BYTES + sealed.length)
                            .put(nonce)
                            .put(sealed)
                            .array());
        } catch (GeneralSecurityException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    public String open(String place, String sealed) {
        try {
            byte[] bytes = Base64.getDecoder().decode(sealed);
            return new String(
                    cipher(Cipher.DECRYPT_MODE, Arrays.copyOf(bytes, NONCE_BYTES), place)
                            .doFinal(bytes, NONCE_BYTES, bytes.length - NONCE_BYTES),
                    UTF_8);
        } catch (GeneralSecurityException | IllegalArgumentException altered) {
            throw new TenantException(
                    Reason.UNREADABLE,
                    "%s was altered, or sealed with another key; set that secret again".formatted(cabinet.urlOf(place)),
                    altered);
        }
    }

    /** Refuses now a key file that would be refused later, as far as that needs no store. */
    public void requireKeyFile() {
        if (keyFile != null) {
            var _ = read(keyFile);
        }
    }

    /** With a key file, tells the store so. Or a command that lacks the variable would make a key beside the values. */
    public void claim() {
        if (keyFile != null) {
            var _ = key();
        }
    }

    private Cipher cipher(int mode, byte[] nonce, String place) throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(mode, key(), new GCMParameterSpec(128, nonce));
        cipher.updateAAD(place.getBytes(UTF_8));
        return cipher;
    }

    private synchronized SecretKeySpec key() {
        if (key == null) {
            byte[] bytes = keyFile == null ? stored() : read(keyFile);
            Map<String, Object> check = JsonText.object("sha256", Sha256.hex(bytes));
            if (!cabinet.read(CHECK)
                    .orElseGet(() -> cabinet.settle(CHECK, check))
                    .fields()
                    .equals(check)) {
                throw missing("were sealed with another key");
            }
            key = new SecretKeySpec(bytes, "AES");
        }
        return key;
    }

    private byte[] stored() {
        // In this order, because a key that lies here is written before its digest.
        boolean isInUse = cabinet.read(CHECK).isPresent();
        Cabinet.Entry found = cabinet.read(KEY).orElse(null);
        if (found == null && isInUse) {
            throw missing("have a key that lies elsewhere");
        }
        if (found == null) {
            byte[] fresh = new byte[32];
            RANDOM.nextBytes(fresh);
            found = cabinet.settle(KEY, JsonText.object("key", HexFormat.of().formatHex(fresh)));
        }
        return parse(found.text("key"), found.url());
    }

    @TrustedPaths(CALLERS)
    private static byte[] read(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            if ((FileStatus.of(file).permissions() & FileStatus.READ) != 0) {
                throw new TenantException(
                        Reason.UNREADABLE,
                        "%s names a file that every account can read, and in /etc every step; run `chmod o= %s`"
                                .formatted(KEY_FILE_VARIABLE, file));
            }
            String text = Text.decode(in.readNBytes(4096)).strip();
            // It may be the store's own file, moved.
            return parse(text.replaceFirst("^\\{\"format\":1,\"key\":\"(\\w+)\"}$", "$1"), file.toString());
        } catch (IOException error) {
            throw new TenantException(
                    Reason.UNREADABLE,
                    "cannot read %s (%s); check the path and its mode"
                            .formatted(KEY_FILE_VARIABLE, IoErrors.describe(error)),
                    error);
        }
    }

    private static byte[] parse(String hex, String source) {
        if (!hex.matches("\\p{XDigit}{64}")) {
            throw new TenantException(
                    Reason.UNREADABLE,
                    source + " holds no key for secrets; one is 64 hex digits, as from `openssl rand -hex 32`");
        }
        return HexFormat.of().parseHex(hex);
    }

    private TenantException missing(String how) {
        return new TenantException(
                Reason.UNREADABLE,
                "the secrets in %s %s; set %s to that key's file"
                        .formatted(cabinet.storage().url(), how, KEY_FILE_VARIABLE));
    }
}
