package dev.slotrun.base;

import java.io.IOException;
import java.io.InputStream;
import java.security.MessageDigest;

/**
 * Reads content whose size and SHA-256 are known. If it is not that content, the read that would return its last byte
 * throws instead, so publish nothing before the end.
 */
public final class CheckedStream extends InputStream {
    private final InputStream in;
    private final String sha256;
    private final Mismatch mismatch;
    private final MessageDigest digest = Sha256.newDigest();
    private long left;
    private boolean proven;

    /** Says what to throw. It may also throw an unchecked exception itself. */
    @FunctionalInterface
    public interface Mismatch {
        IOException failure(boolean endedEarly);
    }

    public CheckedStream(InputStream in, String sha256, long size, Mismatch mismatch) {
        this.in = in;
        this.sha256 = sha256;
        this.left = size;
        this.mismatch = mismatch;
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] buffer, int offset, int length) throws IOException {
        if (proven || length == 0) {
            return length == 0 ? 0 : -1;
        }
        int count = in.read(buffer, offset, length);
        if (count > 0) {
            digest.update(buffer, offset, count);
            left -= count;
        }
        if (left <= 0 || count < 0) {
            if (left != 0 || in.read() >= 0 || !Sha256.hex(digest).equals(sha256)) {
                throw mismatch.failure(left > 0);
            }
            proven = true;
        }
        return count;
    }

    @Override
    public void close() throws IOException {
        in.close();
    }
}
