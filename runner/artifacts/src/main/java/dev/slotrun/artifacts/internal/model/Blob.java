package dev.slotrun.artifacts.internal.model;

import dev.slotrun.base.Sha256;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.MessageDigest;
import java.util.function.LongConsumer;

/** All that is kept of a file but its name. */
public record Blob(String sha256, long size, boolean executable) {

    /** Copies a stream and describes what passed. The counter hears of each piece before it is written. */
    public static Blob copy(InputStream in, OutputStream out, boolean executable, byte[] buffer, LongConsumer counter)
            throws IOException {
        MessageDigest digest = Sha256.newDigest();
        long size = 0;
        for (int length; (length = in.read(buffer)) >= 0; size += length) {
            counter.accept(length);
            digest.update(buffer, 0, length);
            out.write(buffer, 0, length);
        }
        return new Blob(Sha256.hex(digest), size, executable);
    }

    public static byte[] newBuffer() {
        return new byte[1 << 17];
    }

    public static boolean isDigest(String text) {
        for (int at = 0; at < text.length(); at++) {
            char digit = text.charAt(at);
            if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f')) {
                return false;
            }
        }
        return text.length() == 64;
    }
}
