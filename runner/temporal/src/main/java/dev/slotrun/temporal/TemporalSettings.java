package dev.slotrun.temporal;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Where Temporal is, and how to be let in.
 *
 * @param address {@code HOST:PORT}
 * @param tls null for a plain connection, which an API key never goes over
 */
public record TemporalSettings(
        String address,
        String namespace,
        String taskQueue,
        @Nullable Tls tls,
        @Nullable String apiKey) {

    public TemporalSettings {
        if (!address.matches("([A-Za-z0-9.-]+|\\[[0-9a-fA-F:]+]):[0-9]{1,5}")
                || Integer.parseInt(address.substring(address.lastIndexOf(':') + 1)) > 65535) {
            throw new IllegalArgumentException(
                    "--temporal %s is not an address; write it like 127.0.0.1:7233".formatted(address));
        }
        if (tls == null && apiKey != null) {
            tls = new Tls(null, null, null);
        }
    }

    /**
     * PEM files.
     *
     * @param authority null to trust what the JDK trusts
     * @param certificate with its key, for a cluster that asks for one
     */
    public record Tls(
            @Nullable Path authority,
            @Nullable Path certificate,
            @Nullable Path key) {
        public Tls {
            if ((certificate == null) != (key == null)) {
                throw new IllegalArgumentException("--temporal-cert and --temporal-key go together; pass both");
            }
        }
    }

    /** Leaves out the API key. */
    @Override
    public String toString() {
        return "%s/%s/%s".formatted(address, namespace, taskQueue);
    }
}
