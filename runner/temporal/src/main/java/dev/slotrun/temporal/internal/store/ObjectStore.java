package dev.slotrun.temporal.internal.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.Storage;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** A {@link Storage} as runs use it: any method may throw {@link StoreException}, which no step is blamed for. */
public record ObjectStore(Storage storage) {

    /**
     * Opens no connection yet.
     *
     * @throws IllegalArgumentException if the URL or the {@code AWS_*} variables are wrong
     */
    public static ObjectStore at(String url, Map<String, String> environment) {
        if (url.startsWith("s3://")) {
            return new ObjectStore(S3Storage.at(url, environment));
        }
        if (!url.startsWith("file:///")) {
            throw new IllegalArgumentException(
                    "--store %s is not a store's URL; write s3://BUCKET/PREFIX or file:///ABSOLUTE/FOLDER"
                            .formatted(url));
        }
        try {
            String path = URLDecoder.decode(url.substring("file://".length()).replace("+", "%2B"), UTF_8);
            return new ObjectStore(Storage.inSharedFolder(Path.of(path).normalize()));
        } catch (IllegalArgumentException error) {
            throw new IllegalArgumentException(
                    "--store %s is not a valid URL; write a percent sign as %%25".formatted(url), error);
        }
    }

    public String url() {
        return storage.url();
    }

    public Optional<byte[]> read(String key) {
        return ask(() -> storage.read(key));
    }

    Optional<InputStream> open(String key) {
        return ask(() -> storage.open(key));
    }

    public void write(String key, byte[] content) {
        tell(() -> storage.write(key, content));
    }

    void upload(String key, Path file) {
        tell(() -> storage.upload(key, file));
    }

    /** An entry whose name says it all. */
    public void mark(String key) {
        write(key, new byte[0]);
    }

    /** Lists a page at a time, so what it has given may be deleted meanwhile. */
    public Stream<String> names(String folder, String after, int page) {
        return Stream.iterate(
                        list(folder, after, page),
                        names -> !names.isEmpty(),
                        names -> names.size() < page ? List.of() : list(folder, names.getLast(), page))
                .flatMap(List::stream);
    }

    public boolean create(String key, byte[] content) {
        return ask(() -> storage.create(key, content));
    }

    public List<String> list(String folder, String after, int limit) {
        return ask(() -> storage.list(folder, after, limit));
    }

    public List<String> list(String folder) {
        return ask(() -> storage.list(folder));
    }

    public Optional<Storage.Status> status(String key) {
        return ask(() -> storage.status(key));
    }

    public void delete(String key) {
        tell(() -> storage.delete(key));
    }

    public List<String> keysBelow(String folder) {
        return ask(() -> storage.keysBelow(folder));
    }

    public void deleteBelow(String folder) {
        tell(() -> storage.deleteBelow(folder));
    }

    private interface Order {
        void send() throws Storage.Unavailable;
    }

    private static void tell(Order order) {
        try {
            order.send();
        } catch (Storage.Unavailable refusal) {
            throw new StoreException(refusal);
        }
    }

    private static <T> T ask(ScopedValue.CallableOp<T, Storage.Unavailable> question) {
        try {
            return question.call();
        } catch (Storage.Unavailable refusal) {
            throw new StoreException(refusal);
        }
    }
}
