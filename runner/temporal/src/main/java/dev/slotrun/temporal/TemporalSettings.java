package dev.slotrun.temporal;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Where Temporal is, and how to be let in.
 *
 * @param address {@code HOST:PORT}
 * @param tls null for a plain connection
 */
public record TemporalSettings(
        String address,
        String namespace,
        String taskQueue,
        @Nullable Tls tls,
        @Nullable String apiKey) {

    /**
     * PEM files.
     *
     * @param authority null to trust what the JDK trusts
     * @param certificate with its key, for a cluster that asks for one
     */
    public record Tls(
            @Nullable Path authority,
            @Nullable Path certificate,
            @Nullable Path key) {}

    /** Leaves out the API key. */
    @Override
    public String toString() {
        return "%s/%s/%s".formatted(address, namespace, taskQueue);
    }
}
