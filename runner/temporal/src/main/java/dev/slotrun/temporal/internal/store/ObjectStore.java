package dev.slotrun.temporal.internal.store;

import java.io.InputStream;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Bytes by key, shared by every machine. A key is plain names joined by {@code /}. A write is whole or absent, durable
 * when it returns, and seen by every later read. Thread-safe; any method may throw {@link StoreException}.
 */
public interface ObjectStore extends AutoCloseable {

    /**
     * Opens no connection yet.
     *
     * @throws IllegalArgumentException if the URL or the {@code AWS_*} variables are wrong
     */
    static ObjectStore at(String url, Map<String, String> environment) {
        if (url.startsWith("s3://")) {
            return S3Store.at(url, environment);
        }
        if (url.startsWith("file:///")) {
            return FolderStore.at(url);
        }
        throw new IllegalArgumentException(
                "--store %s is not a store's URL; write s3://BUCKET/PREFIX or file:///ABSOLUTE/FOLDER".formatted(url));
    }

    /** With no slash at its end. */
    String url();

    Optional<byte[]> read(String key);

    Optional<InputStream> open(String key);

    void write(String key, byte[] content);

    void upload(String key, Path file);

    /** Writes unless the key is taken, and tells which. Of writers that race, one wins. */
    boolean create(String key, byte[] content);

    /** The names directly below a folder that come after {@code after}, in order. */
    List<String> list(String folder, String after, int limit);

    default List<String> list(String folder) {
        return list(folder, "", Integer.MAX_VALUE);
    }

    Optional<Status> status(String key);

    /** An absent key is no error. */
    void delete(String key);

    /** Removes what writers left who were killed, once it is too old to be anyone's. */
    void sweep();

    @Override
    void close();

    record Status(long size, Instant written) {}
}
