package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.PORTABLE;

import dev.slotrun.base.MalformedJsonException;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** What a command left as its result. */
public sealed interface Collected {
    String FILE_NAME = "result.json";

    /** It wrote none, which is not the same as writing {@code null}. */
    record Nothing() implements Collected {}

    /** One whole, valid JSON value, in UTF-8. */
    @SuppressWarnings("ArrayRecordComponent")
    record Value(byte[] json) implements Collected {}

    /** It left something that cannot be trusted or used. */
    record Refused(String reason) implements Collected {}

    /** Reads and checks a file that is known to be a regular one, and to be this command's. */
    @TrustedPaths({HELD, PORTABLE})
    static Collected read(Path file, long size, int limit) throws IOException {
        if (size <= limit) {
            Tab.addToFinish(size);
            try (InputStream in = Files.newInputStream(file)) {
                byte[] content = new byte[(int) size];
                if (in.readNBytes(content, 0, content.length) < size || in.read() >= 0) {
                    return new Refused("result.json changed while it was read; give each command its own folder");
                }
                int length = StrictJson.compactInPlace(content);
                return new Value(length == size ? content : shortened(content, length));
            } catch (MalformedJsonException error) {
                return new Refused("result.json is not valid JSON at " + error.getMessage());
            }
        }
        return new Refused(
                "result.json is %d bytes, over the limit of %d; write large data to files, or raise --max-result"
                        .formatted(size, limit));
    }

    private static byte[] shortened(byte[] content, int length) {
        Tab.addToFinish(length);
        byte[] copy = Arrays.copyOf(content, length);
        Tab.subtract(content.length);
        return copy;
    }
}
