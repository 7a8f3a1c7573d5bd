package dev.slotrun.internal.run;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Outcome;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Both ends of one stream. A long one waits in a file with no name until its command has ended, so a running command
 * holds little memory, and never waits for more.
 */
final class LogEnds {
    static final int KEPT_AT_EACH_END = 4 << 20;

    private static final int BUFFER_BYTES = 256 << 10;
    private static final int LONGEST_LAST_LINE = 512;
    /** As bytes, and as text that is not ASCII while it is decoded. */
    private static final int HEAP_A_KEPT_BYTE = 4;

    private byte[] buffer = new byte[0];
    private int buffered;
    private long total;
    /** The first bytes, and then the last as a ring. Not a channel, which an interrupt would close. */
    private @Nullable RandomAccessFile file;
    /** How many bytes have gone to the file. It stops growing if the disk fails. */
    private long spilled;

    private boolean diskFailed;

    void add(byte[] chunk) {
        for (int at = 0; at < chunk.length; ) {
            if (buffered == BUFFER_BYTES) {
                spill();
            }
            int length = Math.min(chunk.length - at, BUFFER_BYTES - buffered);
            if (buffered + length > buffer.length) {
                buffer = Arrays.copyOf(buffer, Math.min(BUFFER_BYTES, 2 * (buffered + length)));
            }
            System.arraycopy(chunk, at, buffer, buffered, length);
            buffered += length;
            total += length;
            at += length;
        }
    }

    boolean endsLine() {
        return buffered == 0 || buffer[buffered - 1] == '\n';
    }

    /** As much of it as the end of the buffer holds. */
    String lastLine() {
        int length = Math.min(buffered, LONGEST_LAST_LINE);
        String end = new String(buffer, buffered - length, length, UTF_8).stripTrailing();
        return end.substring(end.lastIndexOf('\n') + 1);
    }

    /** Call it once. */
    Outcome.Log toLog() {
        int head = (int) Math.min(spilled, KEPT_AT_EACH_END);
        int ring = diskFailed ? 0 : (int) Math.min(spilled - head, KEPT_AT_EACH_END - buffered);
        long kept = (long) head + ring + buffered;
        long heldAfterwards = 0;
        Tab.addToFinish(HEAP_A_KEPT_BYTE * kept);
        try (RandomAccessFile _ = file) {
            Outcome.Log log = read(head, ring);
            boolean ascii = log.text().length() >= kept && log.text().indexOf('\uFFFD') < 0;
            heldAfterwards = ascii ? kept : 2 * kept;
            return log;
        } catch (IOException unreadable) {
            return new Outcome.Log("[%d bytes left out: %s]\n".formatted(total, unreadable.getMessage()), total, true);
        } finally {
            Tab.subtract(HEAP_A_KEPT_BYTE * kept - heldAfterwards);
        }
    }

    private Outcome.Log read(int head, int ring) throws IOException {
        long omitted = total - head - ring - buffered;
        byte[] notice = omitted == 0
                ? new byte[0]
                : "\n[%d bytes left out]\n".formatted(omitted).getBytes(UTF_8);
        ByteBuffer kept = ByteBuffer.allocate(head + notice.length + ring + buffered);
        readBack(0, head, kept);
        kept.put(notice);
        readBack(spilled - ring, ring, kept);
        kept.put(buffer, 0, buffered);
        return new Outcome.Log(new String(kept.array(), UTF_8), total, omitted > 0);
    }

    private void readBack(long from, int length, ByteBuffer into) throws IOException {
        for (long at = from; file != null && at < from + length; ) {
            int piece = (int) Math.min(from + length - at, KEPT_AT_EACH_END - at % KEPT_AT_EACH_END);
            file.seek(placeOf(at));
            file.readFully(into.array(), into.arrayOffset() + into.position(), piece);
            into.position(into.position() + piece);
            at += piece;
        }
    }

    /** A full buffer never straddles the ring's end. With no disk, the middle that is left out is only larger. */
    private void spill() {
        try {
            if (!diskFailed) {
                RandomAccessFile open = file == null ? unnamedFile() : file;
                file = open;
                open.seek(placeOf(spilled));
                open.write(buffer);
                spilled += buffer.length;
            }
        } catch (IOException _) {
            diskFailed = true;
        }
        buffered = 0;
    }

    private static long placeOf(long offset) {
        return offset < KEPT_AT_EACH_END ? offset : KEPT_AT_EACH_END + offset % KEPT_AT_EACH_END;
    }

    @TrustedPaths(OWN)
    private static RandomAccessFile unnamedFile() throws IOException {
        Path named = Files.createTempFile("slotrun-log-", "");
        try {
            return new RandomAccessFile(named.toFile(), "rw");
        } finally {
            Files.delete(named);
        }
    }
}
