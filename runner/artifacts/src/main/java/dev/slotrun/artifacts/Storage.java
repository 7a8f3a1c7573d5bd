package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.store.FolderStorage;
import dev.slotrun.base.Parallel;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Bytes by key, for many threads, processes and machines at a time. A key is plain names joined by {@code /}. A write is
 * whole or absent, durable when it returns, and seen by every later read.
 */
public interface Storage extends AutoCloseable {

    /**
     * In a folder that has hard links. What is written is its owner's alone. The folder itself is never made, so a share
     * that is not mounted is an error and not an empty store.
     */
    static Storage inSharedFolder(Path folder) {
        return new FolderStorage(folder, true);
    }

    /** In a folder of this machine's own, which is made by the first write. */
    static Storage inOwnFolder(Path folder) {
        return new FolderStorage(folder, false);
    }

    /** With no slash at its end. */
    String url();

    Optional<byte[]> read(String key) throws Unavailable;

    Optional<InputStream> open(String key) throws Unavailable;

    /** The bytes from an offset on, which is at most their number. */
    default Optional<InputStream> open(String key, long from) throws Unavailable {
        Optional<InputStream> content = open(key);
        if (content.isPresent()) {
            try {
                content.get().skipNBytes(from);
            } catch (IOException failure) {
                IOUtils.closeQuietly(content.get());
                throw new Unavailable(url(), key + " cannot be read from byte " + from, failure);
            }
        }
        return content;
    }

    /** A URL at which anyone can download the bytes for that long, if the storage makes such. Opens no connection. */
    default Optional<URI> presign(String key, Duration validFor) throws Unavailable {
        return Optional.empty();
    }

    void write(String key, byte[] content) throws Unavailable;

    void upload(String key, Path file) throws Unavailable;

    /** Writes unless the key is taken, and tells which. Of writers that race, one wins. */
    boolean create(String key, byte[] content) throws Unavailable;

    /** The names directly below a folder that come after {@code after}, in order. */
    List<String> list(String folder, String after, int limit) throws Unavailable;

    default List<String> list(String folder) throws Unavailable {
        return list(folder, "", Integer.MAX_VALUE);
    }

    /** Every key below a folder, at any depth. */
    default List<String> keysBelow(String folder) throws Unavailable {
        List<String> keys = new ArrayList<>();
        for (String name : list(folder)) {
            String key = folder + "/" + name;
            keys.addAll(status(key).isPresent() ? List.of(key) : keysBelow(key));
        }
        return keys;
    }

    /** Not at one stroke. */
    default void deleteBelow(String folder) throws Unavailable {
        try {
            Parallel.forEach(keysBelow(folder), 32, this::delete);
        } catch (Unavailable named) {
            throw named;
        } catch (IOException interrupted) {
            throw new Unavailable(url(), "the removal was interrupted", interrupted);
        }
    }

    Optional<Status> status(String key) throws Unavailable;

    /** An absent key is no error. */
    void delete(String key) throws Unavailable;

    /** Removes what writers left who were killed, once it is too old to be anyone's. */
    void sweep() throws Unavailable;

    @Override
    default void close() {}

    record Status(long size, Instant written) {}

    /** The storage did not answer, or refused. A later try may succeed. */
    final class Unavailable extends IOException {
        private static final long serialVersionUID = 1L;

        public Unavailable(String url, String problem, @Nullable Throwable cause) {
            super("the store %s cannot be used: %s".formatted(url, problem), cause);
        }
    }
}
